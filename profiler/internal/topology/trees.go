package topology

import (
	"errors"
	"fmt"
	"strconv"
)

// NewFatTree returns a fat tree with hosts n0, n1 and so on, and switches named
// "sLEVEL-INDEX" from level 1. A switch of level i+1 has down[i] children, and
// each of those has up[i] parents; up[0] must be 1. With every up at 1 it is a
// plain tree. Each cable has the given speed.
func NewFatTree(down, up []int, speed float64) (*Network, error) {
	if len(down) == 0 || len(down) != len(up) || up[0] != 1 {
		return nil, errors.New("a fat tree needs children and parents for each level, and one parent for a host")
	}
	groups := 1 // of the level below; each is the top of one subtree
	for i, children := range down {
		if children < 1 || up[i] < 1 {
			return nil, errors.New("each level of a fat tree needs at least one child and one parent")
		}
		if children > MaxNodes/groups || up[i] > MaxPort {
			return nil, errTooLarge
		}
		groups *= children
	}
	var b Builder
	for host := range groups {
		b.Host("n" + strconv.Itoa(host))
	}
	below, width, used := 0, 1, 0 // that level's first node, nodes in a group, and ports leading down
	for level, children := range down {
		if len(b.cables)+groups*width*up[level] > MaxLinks/2 {
			return nil, errTooLarge
		}
		first, wider := len(b.nodes), width*up[level]
		for i := range groups / children * wider {
			b.Switch(fmt.Sprintf("s%d-%d", level+1, i))
		}
		for child := range groups * width {
			group := child / width
			for parent := range up[level] {
				above := first + group/children*wider + child%width*up[level] + parent
				b.Cable(End{Node: below + child, Port: used + parent + 1},
					End{Node: above, Port: group%children + 1}, speed)
			}
		}
		below, groups, width, used = first, groups/children, wider, children
	}
	return b.Build()
}
