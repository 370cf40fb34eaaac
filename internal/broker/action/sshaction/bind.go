package sshaction

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
)

// stringArguments returns required arguments of the SSH tools.
func stringArguments(given map[string]any, names ...string) (texts []string, err error) {
	for _, name := range names {
		text, ok := given[name].(string)
		if !ok || strings.TrimSpace(text) == "" {
			err = errors.Join(err, fmt.Errorf("%s is required, as a string", name))
		}
		texts = append(texts, text)
	}
	return texts, err
}

func (m menu) bindExec(call *catalog.Call, given map[string]any) error {
	ids, malformed := stringArguments(given, "host_id", "command_id")
	inner, isObject := given["args"].(map[string]any)
	if !isObject {
		inner = map[string]any{}
	}
	hostID, commandID := ids[0], ids[1]
	c, known := m.commands[commandID]
	v, invalid := c.Args.Check(inner)

	// Unknown keys are shown, unless they may be a sensitive argument out of place.
	shown := catalog.Values{Args: c.Args, Given: given}.Shown()
	for key, value := range given {
		if key == "host_id" || key == "command_id" {
			shown[key] = value
		} else if !known || key == "args" {
			shown[key] = catalog.Hidden(value)
		}
	}
	if known && (isObject || given["args"] == nil && len(v.Given) > 0) {
		shown["args"] = v.Shown()
	}
	call.ShownArgs, call.Sensitive = shown, v.Sensitive()

	if !isObject && given["args"] != nil {
		malformed = errors.Join(malformed, errors.New("args must be an object"))
	}
	if err := errors.Join(catalog.UnknownKeys(given, "host_id", "command_id", "args"), malformed); err != nil {
		return err
	}
	a := m.execs[ToolExec+":"+hostID+":"+commandID]
	if a == nil {
		return fmt.Errorf("command %q on host %q is %w", commandID, hostID, catalog.ErrNotOffered)
	}
	call.Choose(&a.Entry)
	if size := len(catalog.Encode(inner)); size > a.MaxArgs {
		shown["args"] = catalog.ByLength(size)
		return catalog.TooLarge(size, a.MaxArgs)
	}
	if invalid != nil {
		return invalid
	}
	return a.commandLine(call, v)
}

func (a *action) commandLine(call *catalog.Call, v catalog.Values) error {
	var words, shownWords []string
	shown := v.Shown()
	for _, t := range a.argv {
		word, err := v.Fill(t, nil)
		if err != nil {
			return err
		}
		if strings.ContainsRune(word, 0) {
			return fmt.Errorf("%s cannot have a NUL character", t)
		}
		// Not even after "--": that may have ended the options of sudo, and not
		// those of the program that it runs.
		if strings.HasPrefix(word, "-") && t[0].Arg != "" && (v.Given[t[0].Arg] == "" || !v.Args[t[0].Arg].Offers(v.Given[t[0].Arg])) {
			return fmt.Errorf("%s cannot start with a dash, since it would pass for an option", t[0].Arg)
		}
		words = append(words, word)
		shownWords = append(shownWords, t.Fill(func(name string) string {
			text, _ := catalog.ScalarText(shown[name])
			return text
		}))
	}
	call.Request = Request{quoteCommand(words), a}
	call.ShownCommand = quoteCommand(shownWords)
	return nil
}

func (m menu) bindDiagnose(call *catalog.Call, given map[string]any) error {
	call.ShownArgs = given
	texts, malformed := stringArguments(given, "host_id", "command")
	if err := errors.Join(catalog.UnknownKeys(given, "host_id", "command"), malformed); err != nil {
		return err
	}
	host, command := texts[0], texts[1]
	a := m.diagnoses[ToolDiagnose+":"+host]
	if a == nil {
		return fmt.Errorf("%s on host %q is %w", ToolDiagnose, host, catalog.ErrNotOffered)
	}
	call.Choose(&a.Entry)
	if len(command) > diagnoseCommand || strings.ContainsRune(command, 0) {
		return fmt.Errorf("the command may have up to %d bytes, and no NUL character", diagnoseCommand)
	}
	call.Request = Request{command, a}
	call.ShownCommand = command
	return nil
}
