package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ownLaunch begins the ids that Prepare makes up. A process of such a launch
// that records nothing says why in a file; see c/base/unprofiled.c.
const ownLaunch = "commlens-run-"

// TakeCauses returns the reasons that the job's processes gave for recording
// nothing, each once, and removes their file.
func (p *Plan) TakeCauses() []string {
	id := p.Environ.Get(launchVariable)
	if !strings.HasPrefix(id, ownLaunch) {
		return nil
	}
	path := filepath.Join(p.Dir(), "."+id)
	text, _ := os.ReadFile(path) // mostly there is none
	_ = os.Remove(path)
	causes := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	slices.Sort(causes)
	return slices.Compact(causes)
}
