package report

import (
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// controls describes all that a reader has set.
func (p *page) controls() string {
	p.t.Helper()
	return eval[string](p, `JSON.stringify([
		[...document.querySelectorAll("#filters :is(select, input)")].map((e) => e.type === "checkbox" ? e.checked : e.value),
		document.documentElement.dataset.theme, ...["#zone", "#status", "#details"].map((s) => document.querySelector(s).innerText),
	])`)
}

// checkAddress has steps on the report of a day.
func checkAddress(p *page) {
	p.step("the address holds the view", func(t *testing.T) {
		p.choose("#session", "ses_alpha")
		p.click(`#summary [data-kind="denied"]`)
		p.click(`#summary [data-kind="failed"]`)
		p.click("#zone")
		p.click("#theme")
		p.search(`"example.net" dns`, kb.Enter)
		p.expect("#details", "op_failed")
		p.await(`location.hash.includes("row=")`)
		want, address := p.controls(), eval[string](p, `location.hash`)
		p.do(chromedp.Reload())
		reloaded := p.controls()
		p.visit(address)
		if passedOn := p.controls(); reloaded != want || passedOn != want {
			t.Errorf("the view was\n%s\nand is, reloaded and passed on,\n%s\n%s", want, reloaded, passedOn)
		}
	})

	p.step("back", func(t *testing.T) {
		p.choose("#action", "status")
		want := p.controls()
		p.choose("#host", "down.example.net")
		p.expect("#status", "1 of 25 rows")
		eval[bool](p, `history.back(), true`)
		p.await(`document.querySelector("#status").innerText.startsWith("3 of 25 rows")`)
		undone := p.controls()
		p.do(chromedp.Navigate("about:blank"))
		eval[bool](p, `setTimeout(() => history.back()), true`)
		p.do(chromedp.WaitVisible(chromedp.CSS("#list .row")))
		if returned := p.controls(); undone != want || returned != want {
			t.Errorf("the view was\n%s\nand is, after a step back and after another page,\n%s\n%s", want, undone, returned)
		}
	})

	p.step("a hostile address", func(t *testing.T) {
		const markup = `"]<img src=x.png onerror="document.title='owned'">` + "\u202e"
		p.visit("#" + url.Values{"search": {markup}, "session": {markup}, "credential": {markup}, "outcome": {markup}, "theme": {markup}}.Encode())
		p.expect("#status", "0 of 25 rows", `credential: "]<img src=x.png`, `\u202e`)
		p.expect("#credential :checked", "<img")

		// An exception is a mishap, and fails the test too.
		if wrong := eval[[]string](p, `%s.filter((address) => {
			history.replaceState(null, "", "#" + address);
			showAddress();
			const written = addressOf(view);
			return addressOf(viewAt(written)) !== written || !/^(light|dark)$/.test(document.documentElement.dataset.theme) ||
				/\u202e/.test(document.body.innerText) || document.querySelector("img");
		})`, must.Get(json.Marshal(randomAddresses(markup)))); len(wrong) > 0 {
			t.Errorf("these addresses went wrong: %q", wrong)
		}
	})
}

// randomAddresses returns fewer than a browser lets a page go through at once.
func randomAddresses(markup string) []string {
	names := []string{"search", "machine", "session", "flag", "outcome", "action", "mark", "only", "from", "to", "from", "to", "row", "zone", "theme", "__proto__"}
	pieces := []string{
		url.QueryEscape(markup), "%", "%ff", "%00", "%22", "+", "-1", "7", "1e999", "NaN", "constructor", "broker", "ses_beta", "loss", "utc", "activity:",
		"2026-03-03T09:01:00Z", "2026-03-03T09:00:00.001Z", "%2B275760-09-13T00:00:00Z", "-271821-04-20T00:00:00Z", "0000-01-01",
	}
	random := rand.New(rand.NewPCG(1, 2))
	addresses := make([]string, 150)
	for i := range addresses {
		for range 1 + random.IntN(6) {
			addresses[i] += "&" + names[random.IntN(len(names))] + "="
			for range 1 + random.IntN(5)/3 {
				addresses[i] += pieces[random.IntN(len(pieces))]
			}
		}
	}
	return addresses
}
