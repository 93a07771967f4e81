package rank

import (
	"strings"
	"testing"
)

func FuzzHeapSize(f *testing.F) {
	for _, text := range []string{"256M", "1.5gb", " 4096 ", "99999999999999999999T"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size := parseHeapSize(text); size > 1<<62 || size > 0 && !strings.ContainsAny(text, "123456789") {
			t.Errorf("got %d", size)
		}
	})
}
