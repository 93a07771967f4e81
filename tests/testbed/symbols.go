package testbed

import "debug/elf"

// ExportedFunctions returns the functions that a shared library defines.
func ExportedFunctions(path string) (map[string]bool, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	functions := map[string]bool{}
	for _, symbol := range symbols {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Section != elf.SHN_UNDEF {
			functions[symbol.Name] = true
		}
	}
	return functions, err
}
