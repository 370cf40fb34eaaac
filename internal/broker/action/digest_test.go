package action

import (
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
)

// The digest of an indeterminate write is stored, keyed, and must still be
// recognised after an upgrade. These values come from release 1.
func TestDigestsAreThoseOfRelease1(t *testing.T) {
	set, err := New(catalog.Source{Text: placesCatalog}, map[string]credential.Credential{"c": bearer, "k": {Kind: credential.SSH}})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range [][3]string{
		{"everywhere", `{"tags":["a"],"trace":"t"}`, "96035beebaa9f784693da17826eb1c2973da291bb9808c2f827d88688bdb1c2c"},
		{"form", `{"pin":"a"}`, "92409508186dcd2cadca92a5a7d62eb9c985013c28c456c62f2e8e68f296ef04"},
		{"ssh_exec", `{"host_id":"h","command_id":"flags"}`, "1eebfeb7c20ec20181eab71e549b1bd5f1d98d2b25c995e367d223c7e2858f22"},
		{"ssh_diagnose", `{"host_id":"h","command":"id"}`, "0c126ee3cf078f0926c3571a1940ac70ab9a82750be6d4fb984ac3631ce4ab53"},
	} {
		same(t, prepare(t, set, test[0], test[1]).Digest, test[2])
	}
}
