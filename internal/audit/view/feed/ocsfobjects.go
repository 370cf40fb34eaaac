package feed

import (
	"maps"
	"path"
	"strconv"

	"github.com/spoor-audit/spoor/internal/event"
)

// An object is one of OCSF's.
type object map[string]any

// filled drops the empty attributes, since OCSF wants what is unknown left out.
func (o object) filled() object {
	maps.DeleteFunc(o, func(_ string, value any) bool {
		inner, isObject := value.(object)
		return value == "" || isObject && len(inner) == 0
	})
	return o
}

func userOf(name string, uid int) object {
	return object{"name": name, "uid": strconv.Itoa(uid)}.filled()
}

func sessionOf(e Event) object { return object{"uid": e.SessionID}.filled() }

func processOf(p *event.Process) object {
	const executableFile, sha256 = 8, 3
	o := object{"pid": p.PID, "user": userOf(p.User, p.UID), "working_directory": p.Directory}
	if p.Executable != "" {
		file := object{"name": path.Base(p.Executable), "path": p.Executable, "type_id": executableFile}
		if p.SHA256 != "" {
			file["hashes"] = []object{{"algorithm_id": sha256, "value": p.SHA256}}
		}
		o["name"] = path.Base(p.Executable)
		o["file"] = file
	}
	return o.filled()
}

// actorOf returns the person who decided or changed something, or else the agent.
func actorOf(e Event) object {
	p := e.agent()
	if person := personOf(e); person != nil {
		p = person
	}
	if p == nil {
		return object{"app_name": "Spoor", "session": sessionOf(e)}.filled()
	}
	return object{"user": userOf(p.User, p.UID), "process": processOf(p), "session": sessionOf(e)}.filled()
}

func personOf(e Event) *event.Process {
	if e.Event == nil {
		return nil
	}
	a := e.Event.Actor
	if a == nil {
		a = e.decision().By
	}
	if a == nil {
		return nil
	}
	return &event.Process{PID: a.PID, UID: a.UID, User: a.User, Executable: a.Executable}
}

// subjectOf returns the user who logs on or is given authority: the agent's, if there is one.
func subjectOf(e Event) object {
	for _, p := range []*event.Process{e.agent(), personOf(e)} {
		if p != nil {
			return userOf(p.User, p.UID)
		}
	}
	return object{"name": "unknown"}
}
