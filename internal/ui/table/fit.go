package table

// fit narrows the columns to the table's width. It drops columns only while
// shrinking would not be enough.
func (t *Table) fit() {
	for t.total(t.least) > t.width {
		victim := t.best(func(i int) int { return t.columns[i].Drop })
		if victim < 0 {
			break
		}
		t.widths[victim] = 0
	}
	t.shrink(t.least)
	t.shrink(func(int) int { return 1 })
}

// shrink takes from the column that is furthest above its floor.
func (t *Table) shrink(floor func(column int) int) {
	for excess := t.total(func(i int) int { return t.widths[i] }) - t.width; excess > 0; excess-- {
		widest := t.best(func(i int) int { return t.widths[i] - floor(i) })
		if widest < 0 {
			return
		}
		t.widths[widest]--
	}
}

func (t *Table) least(column int) int {
	if shrink := t.columns[column].Shrink; shrink > 0 {
		return min(shrink, t.widths[column])
	}
	return t.widths[column]
}

func (t *Table) total(width func(column int) int) int {
	total := -len(gutter)
	for i, shown := range t.widths {
		if shown > 0 {
			total += width(i) + len(gutter)
		}
	}
	return total
}

// best returns the shown column with the highest positive score, or -1.
func (t *Table) best(score func(column int) int) int {
	best, highest := -1, 0
	for i, shown := range t.widths {
		if shown > 0 && score(i) > highest {
			best, highest = i, score(i)
		}
	}
	return best
}
