package config

import (
	"reflect"
	"testing"
)

// A value is either taken or leaves the default with one warning.
func FuzzSettings(f *testing.F) {
	for _, value := range []string{"1", "off", "30s", "1.5GiB", "instructions,cycles", "runtime", "/runs", " 32\r\n", "1e400"} {
		f.Add(value)
	}
	defaults, _ := Parse(nil)
	f.Fuzz(func(t *testing.T, value string) {
		Parse([]string{Prefix + value})
		for _, setting := range Settings {
			c, warnings := Parse([]string{setting.Name + "=" + value})
			if len(warnings) > 1 || len(warnings) == 1 && !reflect.DeepEqual(c, defaults) ||
				c.Depth < 1 || c.Depth > MaxDepth || c.SnapshotInterval(1) < 0 {
				t.Errorf("%s gave %+v and %q", setting.Name, c, warnings)
			}
		}
	})
}
