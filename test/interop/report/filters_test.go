package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/spoor-audit/spoor/internal/testkit/script"
)

// checkSearch and checkFilters are steps on the report of a [script.Day].
func checkSearch(p *page, day *script.Day) {
	p.step("search", func(*testing.T) {
		for _, c := range []struct{ search, status, row string }{
			{fmt.Sprint("activity:", day.Outcome), "1 of 25 rows", "status → 200"},
			{fmt.Sprint("#", day.QueuedIntent), "1 of 25 rows", "deploy → 200"},
			{"2026-03-03 10:01:04", "2 of 25 rows", "delete"},
			{`"does not cover"`, "1 of 25 rows", "delete"},
			{`"cover not does"`, "0 of 25 rows", ""},
			{`"state":"healthy"`, "2 of 25 rows", "status"},
		} {
			p.search(c.search)
			p.expect("#status", c.status)
			p.expect("#list", c.row)
			p.press(kb.Escape)
		}
		p.search("10:01:04")
		p.click("#zone")
		p.expect("#status", "0 of 25 rows")
	})
}

func checkFilters(p *page) {
	p.step("a check that was not made gets no green tick", func(t *testing.T) {
		p.expect("#verdict.partial h2", "could be another log, or an older copy")
		p.expect("#row-4", "intact only")
		if axis := p.axis(); !strings.Contains(axis, "no checkpoint covers this") {
			t.Error(axis)
		}
	})

	p.step("each count gives as many rows", func(*testing.T) { expectCountsToAgree(p) })

	p.step("several outcomes", func(*testing.T) {
		p.do(chromedp.Focus(chromedp.CSS("#outcome")))
		p.press(kb.Enter)
		p.click(`#outcomes [value="denied"]`)
		p.click(`#outcomes [value="failed"]`)
		p.expect("#status", "2 of 25 rows", "outcome: denied or failed")
		p.screenshot("outcomes")
		p.press(" ", kb.Escape)
		p.expect("#status", "1 of 25 rows")
		p.expect(":focus", "denied")
	})
}

// expectCountsToAgree clicks on every line of the summary.
func expectCountsToAgree(p *page) {
	p.t.Helper()
	pairs := eval[[][]string](p, `[...document.querySelectorAll("#summary button")].map((button) => {
		button.click();
		const status = document.querySelector("#status").innerText;
		button.click();
		return [button.querySelector("span").innerText, button.querySelector("b").innerText, status];
	})`)
	if len(pairs) < 8 {
		p.t.Errorf("the summary has only %q", pairs)
	}
	for _, pair := range pairs {
		if !strings.HasPrefix(pair[2], pair[1]+" of ") {
			p.t.Errorf("%s counts %s, and gives %s", pair[0], pair[1], pair[2])
		}
	}
}
