package symbol

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"slices"
)

// Split DWARF (-gsplit-dwarf) leaves a skeleton of each unit in the binary, with
// its lines and addresses. Its functions are in a .dwo file, or in a .dwp file,
// which is a package of those. DWARF 4 does this with GNU's extensions.
const (
	attrGNUDwoName    dwarf.Attr = 0x2130
	attrGNUDwoID      dwarf.Attr = 0x2131
	attrGNURangesBase dwarf.Attr = 0x2132
	attrGNUAddrBase   dwarf.Attr = 0x2133
)

// splitFiles finds the split units of one binary.
type splitFiles struct {
	order              binary.ByteOrder
	info, addr, ranges []byte   // the binary's sections
	dirs               []string // where a moved file may be
	name               string   // the binary's
	packages           map[string]*splitSections
}

// splitSections holds the sections of a .dwo or .dwp file.
type splitSections struct {
	infos                                    [][]byte // units of types may each have their own
	abbrev, str, strOffsets, rnglists, index []byte
}

func dwoName(skeleton *dwarf.Entry) string {
	name, _ := cmp.Or(skeleton.Val(dwarf.AttrDwoName), skeleton.Val(attrGNUDwoName)).(string)
	return name
}

func newSplitFiles(file *elfFile, name string, search []string) *splitFiles {
	return &splitFiles{
		order: file.ByteOrder, info: file.section(".debug_info"), addr: file.section(".debug_addr"),
		ranges: file.section(".debug_ranges"), dirs: append([]string{file.dir()}, search...), name: name,
		packages: map[string]*splitSections{},
	}
}

// find returns the unit that has the skeleton's id, or nil.
func (s *splitFiles) find(skeleton *dwarf.Entry) *unit {
	name := dwoName(skeleton)
	paths := []string{name}
	if !filepath.IsAbs(name) {
		dir, _ := skeleton.Val(dwarf.AttrCompDir).(string)
		paths[0] = filepath.Join(dir, name)
	}
	for _, dir := range s.dirs {
		path := filepath.Join(dir, s.name+".dwp")
		if s.packages[path] == nil {
			s.packages[path] = readSplit(path)
		}
		if u := s.parse(skeleton, s.packages[path].member(s.id(skeleton, s.info), s.order)); u != nil {
			return u
		}
		paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, filepath.Base(name)))
	}
	for _, path := range paths {
		if u := s.parse(skeleton, readSplit(path)); u != nil {
			return u
		}
	}
	return nil
}

// id returns what ties a split unit to its skeleton. In DWARF 5 it ends the
// unit's header, which debug/dwarf does not show.
func (s *splitFiles) id(root *dwarf.Entry, info []byte) uint64 {
	const size = 8
	if id, ok := root.Val(attrGNUDwoID).(int64); ok {
		return uint64(id)
	}
	if root.Offset < size || int(root.Offset) > len(info) {
		return 0
	}
	return s.order.Uint64(info[root.Offset-size:])
}

// readSplit returns no sections if the file cannot be read.
func readSplit(path string) *splitSections {
	file, err := openELF(path)
	if err != nil {
		return &splitSections{}
	}
	defer file.close()
	sections := &splitSections{
		abbrev: file.section(".debug_abbrev.dwo"), str: file.section(".debug_str.dwo"),
		strOffsets: file.section(".debug_str_offsets.dwo"), rnglists: file.section(".debug_rnglists.dwo"),
		index: file.section(".debug_cu_index"),
	}
	for _, section := range file.Sections {
		if section.Name == ".debug_info.dwo" {
			sections.infos = append(sections.infos, contents(section))
		}
	}
	return sections
}

// member returns one unit's part of a package (DWARF 5, section 7.3.5).
func (p *splitSections) member(id uint64, order binary.ByteOrder) *splitSections {
	const header, info, abbrev, strOffsets, rnglists = 16, 1, 3, 6, 8
	part := &splitSections{str: p.str}
	if len(p.index) < header || len(p.infos) == 0 {
		return part
	}
	word := func(i int) int { return int(order.Uint32(p.index[4*i:])) }
	columns, units, slots := word(1), word(2), word(3)
	table := header/4 + 3*slots // a row of kinds, then rows of offsets, then rows of sizes
	if max(columns, units) > len(p.index) || table+(1+2*units)*columns > len(p.index)/4 {
		return part
	}
	for slot := range slots {
		row := word(header/4 + 2*slots + slot)
		if row == 0 || row > units || order.Uint64(p.index[header+8*slot:]) != id {
			continue
		}
		for column := table; column < table+columns; column++ {
			cut := func(section []byte) []byte {
				section = from(section, int64(word(column+row*columns)))
				return section[:min(word(column+(units+row)*columns), len(section))]
			}
			switch word(column) {
			case info:
				part.infos = [][]byte{cut(p.infos[0])}
			case abbrev:
				part.abbrev = cut(p.abbrev)
			case strOffsets:
				part.strOffsets = cut(p.strOffsets)
			case rnglists:
				part.rnglists = cut(p.rnglists)
			}
		}
		break
	}
	return part
}

// parse hands debug/dwarf each table from where the unit's indexes count, since
// a split unit does not say so itself.
func (s *splitFiles) parse(skeleton *dwarf.Entry, sections *splitSections) *unit {
	addrBase, _ := cmp.Or(skeleton.Val(dwarf.AttrAddrBase), skeleton.Val(attrGNUAddrBase)).(int64)
	rangesBase, _ := skeleton.Val(attrGNURangesBase).(int64)
	for _, info := range sections.infos {
		data, err := dwarf.New(standardForms(sections.abbrev), nil, nil, info, nil, nil,
			from(s.ranges, rangesBase), sections.str)
		if err != nil {
			continue
		}
		var offsetsHeader, listsHeader int64
		if skeleton.Tag == dwarf.TagSkeletonUnit {
			offsetsHeader, listsHeader = 8, 12
			if s.order.Uint32(info) == 0xffffffff { // 64-bit DWARF
				offsetsHeader, listsHeader = 16, 20
			}
		}
		// AddSection only stores its argument.
		_ = data.AddSection(".debug_addr", from(s.addr, addrBase))
		_ = data.AddSection(".debug_str_offsets", from(sections.strOffsets, offsetsHeader))
		_ = data.AddSection(".debug_rnglists", from(sections.rnglists, listsHeader))
		for _, u := range indexUnits(data, nil).units {
			if u.entry.Tag == dwarf.TagCompileUnit && s.id(u.entry, info) == s.id(skeleton, s.info) {
				u.base, _ = skeleton.Val(dwarf.AttrLowpc).(uint64)
				return u
			}
		}
	}
	return nil
}

// standardForms returns abbreviations in which GNU's indexed forms, unknown to
// debug/dwarf, have the numbers that DWARF 5 gave them.
func standardForms(abbrev []byte) []byte {
	const gnuAddrIndex, gnuStrIndex, addrx, strx, implicitConst, more = 0x1f01, 0x1f02, 0x1b, 0x1a, 0x21, 0x80
	abbrev = slices.Clone(abbrev)
	rest := abbrev
	next := func() uint64 {
		size := slices.IndexFunc(rest, func(b byte) bool { return b < more }) + 1
		value, _ := binary.Uvarint(rest)
		rest = rest[cmp.Or(size, len(rest)):]
		return value
	}
	for next() != 0 { // the code
		next() // the tag
		next() // whether it has children
		for next() != 0 {
			form := rest
			switch next() {
			case gnuAddrIndex:
				form[0], form[1] = addrx|more, 0
			case gnuStrIndex:
				form[0], form[1] = strx|more, 0
			case implicitConst:
				next()
			}
		}
		next() // the form of the closing attribute
	}
	return abbrev
}

// fits tells whether a unit's functions have the sizes that the symbol table
// gives. GCC's id can stay the same when only the code of a function changes.
func (u *unit) fits(functions []elf.Symbol) bool {
	for _, s := range u.scopes {
		for _, span := range s.code {
			at, found := slices.BinarySearchFunc(functions, span[0],
				func(f elf.Symbol, address uint64) int { return cmp.Compare(f.Value, address) })
			if found && s.entry.Tag == dwarf.TagSubprogram && functions[at].Size != span[1]-span[0] {
				return false
			}
		}
	}
	return true
}

// from returns a section from an offset on, or nil if it does not reach there.
func from(section []byte, offset int64) []byte {
	if offset < 0 || offset > int64(len(section)) {
		return nil
	}
	return section[offset:]
}
