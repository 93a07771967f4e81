package export

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"commlens/profiler/format"
)

// stagingName names what is still being written.
func stagingName() string { return ".commlens-unfinished-" + rand.Text()[:8] }

func cannotWrite(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// writeAndClose writes a file and closes it.
func writeAndClose(file *os.File, write func(io.Writer) error) error {
	err := write(file)
	if closing := file.Close(); err == nil {
		err = closing
	}
	return err
}

// ToFile replaces a file with what write gives, once that is whole. A pipe or a
// device is written directly.
func ToFile(path string, write func(io.Writer) error) error {
	return ToFileWithin(path, fs.ModePerm, write)
}

// ToFileWithin is ToFile for a file that gets no permission beyond most.
func ToFileWithin(path string, most fs.FileMode, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		return fmt.Errorf("%s is a folder, expected the name of a file", path)
	case !info.Mode().IsRegular():
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return cannotWrite(path, err)
		}
		return writeAndClose(file, write)
	}
	target := path
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		target = linked
	}
	if strings.HasSuffix(target, format.ProfileSuffix) || strings.HasSuffix(target, format.TraceSuffix) ||
		strings.HasSuffix(target, format.NodeSuffix) && strings.HasPrefix(filepath.Base(target), "node-") {
		return fmt.Errorf("%s is named like a rank's own file; choose another name", target)
	}
	staging := filepath.Join(filepath.Dir(target), stagingName())
	file, err := os.OpenFile(staging, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666&most)
	if err != nil {
		return cannotWrite(path, err)
	}
	defer func() { _ = os.Remove(staging) }()
	if info != nil {
		_ = file.Chmod(info.Mode() & most) // some file systems have no modes
	}
	err = writeAndClose(file, write)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == staging {
		return cannotWrite(path, err)
	} else if err != nil {
		return err
	}
	return os.Rename(staging, target)
}

// toFolder lets write fill an empty folder, and then moves its files to path.
// They replace those of an earlier export of that kind, which a hidden file lists,
// and nothing else. The anchor, which readers open, goes first and comes last.
func toFolder(path, kind, anchor string, write func(staging string) error) (err error) {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, and this export is a folder", path)
	} else if err != nil {
		if err := os.MkdirAll(path, 0o777); err != nil {
			return cannotWrite(path, err)
		}
		defer func() { _ = os.Remove(path) }() // only if it has stayed empty
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return cannotWrite(path, err)
	}
	defer func() { _ = root.Close() }()
	f := &folder{Root: root, list: ".commlens-" + kind, anchor: anchor, earlier: map[string]bool{}}
	listed, _ := root.ReadFile(f.list) // without it, no file is ours
	for name := range strings.FieldsSeq(string(listed)) {
		f.earlier[name] = true
	}
	if err := f.checkFree(anchor); err != nil {
		return err
	}
	staging := stagingName()
	if err := root.Mkdir(staging, 0o777); err != nil {
		return cannotWrite(path, err)
	}
	defer func() { _ = root.RemoveAll(staging) }()
	err = write(filepath.Join(path, staging))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && strings.Contains(pathErr.Path, staging) {
		return cannotWrite(path, err)
	} else if err != nil {
		return err
	}
	return f.moveFrom(staging)
}

// folder is the destination of an export of several files.
type folder struct {
	*os.Root
	list    string // the hidden file that names what an export wrote
	anchor  string
	earlier map[string]bool // the names in list
}

func (f *folder) checkFree(name string) error {
	if _, err := f.Lstat(name); !errors.Is(err, fs.ErrNotExist) && !f.earlier[name] {
		return fmt.Errorf("%s is in the way, and no export wrote it; move it, or choose another folder",
			filepath.Join(f.Name(), name))
	}
	return nil
}

// moveFrom replaces the files of the earlier export with those in staging.
func (f *folder) moveFrom(staging string) error {
	var names []string
	err := fs.WalkDir(f.FS(), staging, func(path string, entry fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(path, staging+"/"); err == nil && !entry.IsDir() && name != f.anchor {
			names, err = append(names, name), f.checkFree(name)
		}
		return err
	})
	if err != nil {
		return err
	}
	names = append(names, f.anchor)
	_ = f.Remove(f.anchor)
	for name := range f.earlier {
		if err := f.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return cannotWrite(filepath.Join(f.Name(), name), err)
		}
	}
	listing := strings.Join(slices.Sorted(slices.Values(names)), "\n") + "\n"
	if err := f.WriteFile(f.list, []byte(listing), 0o666); err != nil {
		return cannotWrite(f.Name(), err)
	}
	for _, name := range names {
		err := errors.Join(f.MkdirAll(filepath.Dir(name), 0o777), f.Rename(filepath.Join(staging, name), name))
		if err != nil {
			return cannotWrite(filepath.Join(f.Name(), name), err)
		}
	}
	return nil
}
