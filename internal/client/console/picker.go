package console

// A picker is a list to choose from: the capabilities to approve, or the
// session to revoke. Its rows stay as they were when it opened, so that the
// cursor cannot come to rest on something else.
type picker struct {
	verb   string
	rows   []row
	cursor int
}

type row struct {
	id, text string
	ticked   bool
}

func (s *state) pick(key string) *order {
	p := s.picker
	switch key {
	case keyUp:
		p.cursor = max(p.cursor-1, 0)
	case keyDown:
		p.cursor = min(p.cursor+1, len(p.rows)-1)
	case " ":
		p.rows[p.cursor].ticked = !p.rows[p.cursor].ticked
	case "o":
		for i := range p.rows {
			p.rows[i].ticked = i == p.cursor
		}
	case keyEscape, "q":
		s.picker = nil
	case keyEnter:
		if p.verb == revoke {
			s.picker = nil
			return &order{verb: revoke, id: p.rows[p.cursor].id}
		}
		s.narrow(p.rows)
	}
	return nil
}

func (s *state) narrow(rows []row) {
	withheld := map[string]bool{}
	for _, row := range rows {
		if !row.ticked {
			withheld[row.id] = true
		}
	}
	if len(withheld) == len(rows) {
		s.message = "Keep at least one action, or go back and deny the card."
		return
	}
	s.current.withheld, s.current.top, s.picker = withheld, 0, nil
}
