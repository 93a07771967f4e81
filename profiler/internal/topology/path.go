package topology

// Where a route comes from.
const (
	ByTables         = "tables"
	ByShortestPath   = "shortest_path"
	ByDimensionOrder = "dimension_order"
)

// Path is a route by name.
type Path struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Routing string `json:"routing"`
	Hops    []Hop  `json:"hops"`
}

// Hop is a node on a route, with the port that the route leaves it by.
type Hop struct {
	Node   string  `json:"node"`
	Port   int     `json:"port"`
	To     string  `json:"to"`
	ToPort int     `json:"to_port"`
	Speed  float64 `json:"speed_bytes_per_s,omitempty"`
}

// Path returns the route between two hosts, which it finds as Host does.
func (n *Network) Path(from, to string) (*Path, error) {
	source, err := n.Host(from)
	if err != nil {
		return nil, err
	}
	destination, err := n.Host(to)
	if err != nil {
		return nil, err
	}
	route, err := n.Route(nil, source, destination)
	if err != nil {
		return nil, err
	}
	path := &Path{From: n.Nodes[source].Name, To: n.Nodes[destination].Name, Routing: ByShortestPath}
	if n.Grid != nil {
		path.Routing = ByDimensionOrder
	} else if n.tables {
		path.Routing = ByTables
	}
	for _, link := range route {
		l := n.Links[link]
		path.Hops = append(path.Hops, Hop{n.Nodes[l.From].Name, l.FromPort, n.Nodes[l.To].Name, l.ToPort, l.Speed})
	}
	return path, nil
}
