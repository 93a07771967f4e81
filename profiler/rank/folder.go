package rank

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// folder is where a run's files go. They get their modes whatever the umask is.
type folder struct {
	path  string
	share fs.FileMode // what others may do with the folder
}

// create makes a new file, and the folders above it if they are missing.
func (f folder) create(name string, flags int) (*os.File, error) {
	path, mode := filepath.Join(f.path, name), (0o700|f.share)&0o666
	flags |= os.O_CREATE | os.O_EXCL
	file, err := os.OpenFile(path, flags, mode)
	if errors.Is(err, fs.ErrNotExist) {
		if err := f.make(filepath.Dir(path)); err != nil {
			return nil, err
		}
		file, err = os.OpenFile(path, flags, mode)
	}
	if err == nil {
		permit(path, mode)
	}
	return file, err
}

// make makes a folder and those above it. Those above the run's own are not
// private, since other users' runs may go there too: they follow the umask, but
// let through whoever the run is shared with.
func (f folder) make(path string) error {
	mode, least := 0o700|f.share, 0o700|f.share
	if path != f.path && filepath.Dir(path) != f.path {
		mode = 0o777
	}
	err := os.Mkdir(path, mode)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path {
		if err := f.make(filepath.Dir(path)); err != nil {
			return err
		}
		err = os.Mkdir(path, mode)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err == nil {
		permit(path, least)
	}
	return err
}

// permit gives back the permissions that the umask took.
func permit(path string, least fs.FileMode) {
	if info, err := os.Lstat(path); err == nil && info.Mode()&least != least {
		_ = os.Chmod(path, info.Mode()|least) // a file system may have no modes
	}
}

// isAnotherUsers reports whether a file or folder exists and is not ours. Root's
// own files may have another owner on a network file system.
func isAnotherUsers(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && os.Geteuid() != 0 && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()
}
