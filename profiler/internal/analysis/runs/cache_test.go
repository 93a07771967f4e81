package runs

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
)

// cached is a run of two ranks whose record in the cache has been marked.
type cached struct {
	dir     string
	world   runtest.World
	options Options
}

const mark = "from the cache"

func newCached(t *testing.T) *cached {
	usual := settleTime
	settleTime = 0
	t.Cleanup(func() { settleTime = usual })
	c := &cached{world: runtest.NewWorld(2), options: Options{Cache: filepath.Join(t.TempDir(), "runs")}}
	c.world[0].Modules[0].Path = filepath.Join(t.TempDir(), "app")
	c.world[0].Call("MPI_Barrier", format.ClassCollective, 1, 1, 5*runtest.Second, 0)
	c.dir = c.world.Save(t).Dir
	c.look(t)
	root, err := locate(c.dir)
	runtest.Check(t, err)
	stored := openCache(c.options.Cache, root.real)
	e := stored.old[root.real]
	e.Record.Run.User = mark
	stored.used[root.real] = e
	runtest.Check(t, stored.save())
	time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
	return c
}

func (c *cached) look(t *testing.T) Run {
	t.Helper()
	listing, err := List([]string{c.dir}, c.options)
	runtest.Check(t, err)
	runtest.Equal(t, "runs", len(listing.Runs), 1)
	return listing.Runs[0]
}

func (c *cached) profile() string {
	return filepath.Join(c.dir, format.RankPath(1, 2, format.ProfileSuffix))
}

func (c *cached) file(t *testing.T) string {
	files, _ := filepath.Glob(c.options.Cache + "/*")
	runtest.Equal(t, "files in the cache", len(files), 1)
	return files[0]
}

func TestASecondLookUsesAPrivateCache(t *testing.T) {
	c := newCached(t)
	runtest.Equal(t, "user", c.look(t).User, mark)
	for _, path := range []string{c.options.Cache, c.file(t)} {
		info, err := os.Stat(path)
		runtest.Check(t, err)
		runtest.Equal(t, "others' rights to "+path, info.Mode().Perm()&0o077, 0)
	}
}

func TestTheCacheIsNeverStale(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *cached) error{
		"a file rewritten in place, with its size and time": func(t *testing.T, c *cached) error {
			info, err := os.Stat(c.profile())
			runtest.Check(t, err)
			content, err := os.ReadFile(c.profile())
			runtest.Check(t, err)
			runtest.Check(t, os.WriteFile(c.profile(), content, 0o600))
			return os.Chtimes(c.profile(), time.Time{}, info.ModTime())
		},
		"a removed file": func(_ *testing.T, c *cached) error { return os.Remove(c.profile()) },
		"a restored program": func(_ *testing.T, c *cached) error {
			return os.WriteFile(c.world[0].Modules[0].Path, nil, 0o600)
		},
		"a damaged cache":      func(t *testing.T, c *cached) error { return os.Truncate(c.file(t), 100) },
		"a cache open to all":  func(_ *testing.T, c *cached) error { return os.Chmod(c.options.Cache, 0o777) },
		"files that are young": func(*testing.T, *cached) error { settleTime = time.Hour; return nil },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCached(t)
			runtest.Check(t, change(t, c))
			runtest.Equal(t, "user", c.look(t).User, "")
		})
	}
}
