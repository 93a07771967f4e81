package symbol

import (
	"cmp"
	"debug/dwarf"
	"path"
	"slices"
)

// debugInfo is a module's DWARF. A unit is parsed when an address first falls
// in it: a large library has thousands, and a profile touches a few.
type debugInfo struct {
	data  *dwarf.Data
	units []*unit
}

type ranges [][2]uint64

// holds ignores a range at 0, which is code that the linker dropped.
func (r ranges) holds(pc uint64) bool {
	return slices.ContainsFunc(r, func(span [2]uint64) bool { return span[0] != 0 && span[0] <= pc && pc < span[1] })
}

type unit struct {
	entry  *dwarf.Entry
	code   ranges
	parsed bool
	files  []*dwarf.LineFile
	rows   []lineRow
	scopes []scope // an enclosing one comes first
	// owners holds the class, namespace or Fortran module of each function.
	owners map[dwarf.Offset]string
}

type lineRow struct {
	low, high uint64
	file      *dwarf.LineFile
	line      int
}

// scope is a function, or an inlined call of one.
type scope struct {
	entry *dwarf.Entry
	code  ranges
}

// indexUnits returns nil if data describes no code.
func indexUnits(data *dwarf.Data) *debugInfo {
	info := &debugInfo{data: data}
	reader := data.Reader()
	for {
		entry, err := reader.Next()
		if err != nil || entry == nil {
			break
		}
		if code, err := data.Ranges(entry); err == nil && len(code) > 0 {
			info.units = append(info.units, &unit{entry: entry, code: code})
		}
		reader.SkipChildren()
	}
	if len(info.units) == 0 {
		return nil
	}
	return info
}

// locate returns the frames at pc, innermost first, or none if pc is not
// described or its description is damaged.
func (d *debugInfo) locate(pc uint64) (frames []Location) {
	defer func() {
		if recover() != nil {
			frames = nil
		}
	}()
	at := slices.IndexFunc(d.units, func(u *unit) bool { return u.code.holds(pc) })
	if at < 0 {
		return nil
	}
	u := d.units[at]
	if !u.parsed {
		u.parsed = true
		u.readLines(d.data)
		u.readScopes(d.data)
	}
	var here Location
	if i := slices.IndexFunc(u.rows, func(r lineRow) bool { return r.low <= pc && pc < r.high }); i >= 0 {
		here = u.place(u.rows[i].file, u.rows[i].line)
	}
	for _, s := range slices.Backward(u.scopes) {
		if !s.code.holds(pc) {
			continue
		}
		here.Function = d.name(u, s.entry)
		if s.entry.Tag == dwarf.TagSubprogram {
			break
		}
		frames = append(frames, here)
		here = Location{}
		file, _ := s.entry.Val(dwarf.AttrCallFile).(int64)
		line, _ := s.entry.Val(dwarf.AttrCallLine).(int64)
		if file >= 0 && file < int64(len(u.files)) {
			here = u.place(u.files[file], int(line))
		}
	}
	return append(frames, here)
}

func (u *unit) place(file *dwarf.LineFile, line int) Location {
	if file == nil || line <= 0 {
		return Location{}
	}
	name := file.Name
	if dir, _ := u.entry.Val(dwarf.AttrCompDir).(string); !path.IsAbs(name) && path.IsAbs(dir) {
		name = path.Join(dir, name)
	}
	return Location{File: path.Clean(name), Line: line}
}

// readLines reads the whole table, because LineReader.SeekPC takes its
// sequences to be in address order, and those of optimised code are not.
func (u *unit) readLines(data *dwarf.Data) {
	reader, err := data.LineReader(u.entry)
	if err != nil || reader == nil {
		return
	}
	previous, dropped := dwarf.LineEntry{EndSequence: true}, false
	for row := (dwarf.LineEntry{}); reader.Next(&row) == nil; previous = row {
		if previous.EndSequence {
			dropped = row.Address == 0
		} else if !dropped && previous.Address < row.Address {
			u.rows = append(u.rows, lineRow{previous.Address, row.Address, previous.File, previous.Line})
		}
	}
	u.files = reader.Files()
}

func (u *unit) readScopes(data *dwarf.Data) {
	u.owners = map[dwarf.Offset]string{}
	reader := data.Reader()
	reader.Seek(u.entry.Offset)
	var owners []string // of each open entry's children
	for {
		entry, err := reader.Next()
		if err != nil || entry == nil {
			return
		}
		var owner string
		if len(owners) > 0 {
			owner = owners[len(owners)-1]
		}
		switch entry.Tag {
		case 0:
			owners = owners[:max(len(owners)-1, 0)]
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			if owner != "" {
				u.owners[entry.Offset] = owner
			}
			if code, err := data.Ranges(entry); err == nil && len(code) > 0 {
				u.scopes = append(u.scopes, scope{entry, code})
			}
		case dwarf.TagNamespace, dwarf.TagModule, dwarf.TagClassType, dwarf.TagStructType:
			if name, _ := entry.Val(dwarf.AttrName).(string); name != "" {
				owner += name + "::"
			}
		}
		if entry.Children {
			owners = append(owners, owner)
		}
		if len(owners) == 0 {
			return
		}
	}
}

// name follows a function's references to the declaration that names it.
func (d *debugInfo) name(u *unit, entry *dwarf.Entry) (name string) {
	const maxReferences, mipsLinkageName = 8, 0x2007
	for range maxReferences {
		linkage, _ := cmp.Or(entry.Val(dwarf.AttrLinkageName), entry.Val(mipsLinkageName)).(string)
		if demangled, ok := demangleName(linkage); ok {
			return demangled
		}
		if plain, _ := entry.Val(dwarf.AttrName).(string); plain != "" {
			name = u.owners[entry.Offset] + plain
		}
		next, ok := cmp.Or(entry.Val(dwarf.AttrAbstractOrigin), entry.Val(dwarf.AttrSpecification)).(dwarf.Offset)
		if !ok {
			break
		}
		reader := d.data.Reader()
		reader.Seek(next)
		entry, _ = reader.Next()
		if entry == nil {
			break
		}
	}
	return readable(name)
}
