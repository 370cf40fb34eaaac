package s3

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/internal/host/file"
)

const maxProfileFileBytes = 4 << 20

// A profileFile is the AWS config or credentials file.
//
// The SDK skips in silence what it does not expect, such as a section behind a
// byte order mark. It takes only paths, so a file that needs mending is given to
// it as a private copy, which lasts until the settings are loaded.
type profileFile struct {
	path   string
	isCopy bool
}

// openProfileFile takes the word that must come before a profile's name in this file,
// and the settings to leave out.
func openProfileFile(path, profilePrefix string, without []string) (profileFile, error) {
	raw, err := file.Read(path, maxProfileFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return profileFile{path: path}, nil
	} else if err != nil {
		return profileFile{}, err
	}
	mended, err := mendProfiles(string(file.CleanText(raw)), profilePrefix, without)
	if err != nil {
		return profileFile{}, fmt.Errorf("%s: %w", path, err)
	}
	info, err := os.Stat(path)
	canBeReadAgain := len(raw) == 0 || err == nil && info.Mode().IsRegular()
	if canBeReadAgain && mended == string(bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n"))) {
		return profileFile{path: path}, nil
	}
	f, err := os.CreateTemp("", "spoor-aws-")
	if err != nil {
		return profileFile{}, fmt.Errorf("copying %s: %w", path, err)
	}
	_, err = f.WriteString(mended)
	if err = errors.Join(err, f.Close()); err != nil {
		return profileFile{}, errors.Join(err, os.Remove(f.Name()))
	}
	return profileFile{path: f.Name(), isCopy: true}, nil
}

func (f profileFile) close() {
	if f.isCopy {
		_ = os.Remove(f.path) // only its owner can read it
	}
}

func mendProfiles(text, profilePrefix string, without []string) (string, error) {
	lines := strings.Split(text, "\n")
	keyLines := map[string]int{} // of the section in hand
	endSection := func() {
		// The SDK would refuse every profile for half a pair of keys in one.
		if len(keyLines) == 1 {
			for _, i := range keyLines {
				lines[i] = ""
			}
		}
		clear(keyLines)
	}
	for i, line := range lines {
		trimmed := strings.TrimSpace(line)
		switch split := strings.IndexAny(line, "=:"); {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case trimmed[0] == '[' && strings.Contains(line, "]"):
			endSection()
			lines[i] = mendHeading(line, profilePrefix)
		case split >= 0:
			switch name := strings.ToLower(strings.TrimSpace(line[:split])); {
			case slices.Contains(without, name):
				lines[i] = ""
			case name == "aws_access_key_id" || name == "aws_secret_access_key":
				keyLines[name] = i
			case name == "credential_process":
				lines[i] = line[:split+1] + keepQuotes(line[split+1:])
			}
		case line[0] != ' ' && line[0] != '\t':
			// It is not quoted, since it may hold a secret key.
			return "", fmt.Errorf("line %d is neither [a profile] nor name = value", i+1)
		}
	}
	endSection()
	return strings.Join(lines, "\n"), nil
}

// mendHeading lets both files have both [NAME] and [profile NAME].
func mendHeading(line, profilePrefix string) string {
	heading, _, _ := strings.Cut(strings.TrimSpace(line)[1:], "]")
	name := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(heading), "profile "))
	if name != "default" && !strings.HasPrefix(name, "sso-session ") && !strings.HasPrefix(name, "services ") {
		name = profilePrefix + name
	}
	return strings.Replace(line, heading, name, 1)
}
