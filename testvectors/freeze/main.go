// Command freeze adds new cases to the test vectors. Run it from the top of the
// checkout. Vectors that exist are never touched.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/testvectors"
)

func main() {
	vectors := testvectors.All()
	for _, c := range forge.Cases() {
		if slices.ContainsFunc(vectors, func(v testvectors.Vector) bool { return v.Name == c.Name }) {
			continue
		}
		if err := os.CopyFS(filepath.Join("testvectors", "journals", c.Name), c.Log.FS()); err != nil {
			log.Fatal(err)
		}
		vectors = append(vectors, describe(c))
		fmt.Println("added", c.Name)
	}
	manifest, err := json.MarshalIndent(vectors, "", "  ")
	if err == nil {
		err = os.WriteFile(filepath.Join("testvectors", "manifest.json"), append(manifest, '\n'), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func describe(c forge.Case) testvectors.Vector {
	v := testvectors.Vector{Name: c.Name, About: c.About, Verdict: "broken", Cause: string(c.Cause), FirstBroken: c.Sequence}
	if c.NoVerdict {
		v.Verdict = "none"
	} else if c.Cause == "" {
		v.Verdict, v.Records = "valid", c.Log.At(c.Log.Size()).Sequence()
	}
	if identity := c.Options.Identity; identity != nil {
		v.Trust = &testvectors.Trust{Origin: identity.Origin, FirstDigest: identity.FirstDigest.String()}
	}
	for _, checkpoint := range c.Options.Checkpoints {
		v.Checkpoints = append(v.Checkpoints, testvectors.Checkpoint{Size: checkpoint.Size, Root: checkpoint.Root.String()})
	}
	return v
}
