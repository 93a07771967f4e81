package track

import (
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
)

// maxFiles bounds the names kept; later ones share an entry.
const maxFiles = 256

const otherFiles = "(other files)"

type files struct {
	fileList   []*format.File
	fileByName map[string]*format.File
	openFiles  map[uint64]*format.File
}

func (f *files) named(name string) *format.File {
	if f.fileByName == nil {
		f.fileByName, f.openFiles = map[string]*format.File{}, map[uint64]*format.File{}
	}
	if f.fileByName[name] == nil && len(f.fileList) >= maxFiles {
		name = otherFiles
	}
	if f.fileByName[name] == nil {
		f.fileByName[name] = &format.File{Name: name}
		f.fileList = append(f.fileList, f.fileByName[name])
	}
	return f.fileByName[name]
}

func (f *files) open(call Call, handle uint64, name string) {
	file := f.named(name)
	f.openFiles[handle] = file
	if call.Counted {
		file.Opens++
	}
}

func (t *Tracker) accessFile(to *route, e *event.Event, counted bool) {
	file := t.openFiles[e.Object]
	if file == nil {
		file = t.named(otherFiles)
	}
	posted := e.Flags&event.Posted != 0
	var r *request
	if posted {
		r = t.requests.post(to, e, counted)
		r.file = file
	}
	if t.trace != nil {
		t.traceTransfer(e, to, r)
	}
	if !counted || posted && e.Op == event.Read {
		return
	}
	if e.Op == event.Write {
		t.move(to.site, stats.Sent, &file.Written, e.Bytes)
	} else {
		t.move(to.site, stats.Received, &file.Read, e.Bytes)
	}
}
