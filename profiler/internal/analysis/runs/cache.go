package runs

import (
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// settleTime is longer than a tick of any file system's clock. A file that is
// younger could change again and keep its times, so its run is not cached.
var settleTime = 2 * time.Second

// unusedLifetime is how long the cache of a folder is kept after the last look.
const unusedLifetime = 30 * 24 * time.Hour

// cache keeps the records of the runs under one folder, in one file. A record is
// used only while the files that it came from are unchanged. A nil cache keeps nothing.
type cache struct {
	file string
	tool uint64           // the stamp of this program, since another may have other findings
	old  map[string]entry // by real path

	lock sync.Mutex
	used map[string]entry
}

type entry struct {
	Record                  record
	Tool, RunFiles, Program uint64 // stamps
}

// openCache returns nil if the cache's folder cannot be had for this user alone.
func openCache(folder, root string) *cache {
	var info unix.Stat_t
	if folder == "" || os.MkdirAll(folder, 0o700) != nil || unix.Stat(folder, &info) != nil ||
		int(info.Uid) != os.Geteuid() || info.Mode&0o077 != 0 {
		return nil
	}
	c := &cache{
		file: filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256([]byte(root)))),
		tool: stampOfFile("/proc/self/exe"), used: map[string]entry{},
	}
	file, err := os.Open(c.file)
	if err != nil {
		return c
	}
	defer file.Close()
	if gob.NewDecoder(file).Decode(&c.old) != nil {
		c.old = nil
	}
	return c
}

// read returns the record of a run. It is safe for concurrent use.
func (c *cache) read(at location) (record, error) {
	if c == nil {
		return read(at.path)
	}
	stamp, settled := stampOfRun(at.path) // before the reading, so that a change during it is noticed later
	e, ok := c.old[at.real]
	if !ok || !settled || e.Tool != c.tool || e.RunFiles != stamp || e.Program != stampOfFile(e.Record.Binary) {
		fresh, err := read(at.path)
		if err != nil || fresh.damaged || !settled {
			return fresh, err
		}
		e = entry{fresh, c.tool, stamp, stampOfFile(fresh.Binary)}
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	c.used[at.real] = e
	return e.Record, nil
}

// stampOfRun looks at every file, since ranks rewrite theirs in place and the
// folder's own time does not show it.
func stampOfRun(path string) (stamp uint64, settled bool) {
	hash, limit := fnv.New64a(), time.Now().Add(-settleTime)
	settled = true
	err := walkRun(path, func(file string) error {
		changed, err := describeFile(hash, file)
		settled = settled && changed.Before(limit)
		return err
	})
	return hash.Sum64(), settled && err == nil
}

func stampOfFile(path string) uint64 {
	hash := fnv.New64a()
	if path != "" {
		_, _ = describeFile(hash, path) // to be missing is a state too
	}
	return hash.Sum64()
}

// describeFile writes what changes with a file. Unlike its time of modification,
// its time of change cannot be set back.
func describeFile(out io.Writer, path string) (changed time.Time, err error) {
	var info unix.Stat_t
	if err := unix.Stat(path, &info); err != nil {
		return time.Time{}, err
	}
	_, err = fmt.Fprintln(out, filepath.Base(path), info.Ino, info.Size, info.Mtim.Nano(), info.Ctim.Nano())
	return time.Unix(info.Ctim.Unix()), err
}

// save keeps the records that were used, so those of deleted runs go.
func (c *cache) save() error {
	if c == nil {
		return nil
	}
	if maps.Equal(c.old, c.used) {
		return os.Chtimes(c.file, time.Time{}, time.Now())
	}
	file, err := os.CreateTemp(filepath.Dir(c.file), "unfinished-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(gob.NewEncoder(file).Encode(c.used), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), c.file)
}

func removeUnused(folder string) {
	files, _ := os.ReadDir(folder) // what cannot be listed cannot be removed
	for _, file := range files {
		info, err := file.Info()
		if err == nil && time.Since(info.ModTime()) > unusedLifetime {
			_ = os.Remove(filepath.Join(folder, file.Name()))
		}
	}
}
