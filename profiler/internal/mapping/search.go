package mapping

// Search places every rank, and overfills no host.
func Search(p *Problem) (*Result, error) {
	if err := p.validate(); err != nil {
		return nil, err
	}
	if err := p.checkRoom(); err != nil {
		return nil, err
	}
	r := &Result{Placement: make([]int, p.Ranks), Cores: make([]int, p.Ranks)}
	peers := make([][]int32, p.Ranks)
	for _, f := range p.Flows {
		peers[f.From], peers[f.To] = append(peers[f.From], f.To), append(peers[f.To], f.From)
	}
	seen, host, used := make([]bool, p.Ranks), 0, 0
	for root := range peers {
		for queue := []int32{int32(root)}; len(queue) > 0; queue = queue[1:] {
			if rank := queue[0]; !seen[rank] {
				for used >= p.Hosts[host].Slots {
					host, used = host+1, 0
				}
				seen[rank], r.Placement[rank], r.Cores[rank] = true, host, -1
				queue, used = append(queue, peers[rank]...), used+1
			}
		}
	}
	var err error
	if r.Score, err = Evaluate(p, r.Placement); err != nil || p.Present == nil {
		return r, err
	}
	present, err := Evaluate(p, p.Present)
	if r.Present = &present; err == nil && p.fits(p.Present) && present.Of(p.Objective) <= r.Score.Of(p.Objective) {
		r.Placement, r.Score = p.Present, present
	}
	return r, err
}
