package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"time"
)

// tarball lists each folder before what is in it, as dpkg demands.
func tarball(t tree, modified time.Time) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	listed := map[string]bool{}
	add := func(header tar.Header, content []byte) error {
		header.Size, header.ModTime = int64(len(content)), modified
		header.Uname, header.Gname, header.Format = "root", "root", tar.FormatGNU
		if err := w.WriteHeader(&header); err != nil {
			return err
		}
		_, err := w.Write(content)
		return err
	}
	var err error
	for _, name := range t.names() {
		for i := range name {
			if dir := name[:i+1]; name[i] == '/' && !listed[dir] {
				listed[dir] = true
				err = errors.Join(err, add(tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755}, nil))
			}
		}
		err = errors.Join(err, add(tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(modeOf(name))}, t[name]))
	}
	err = errors.Join(err, w.Close())
	return gzipped(archive.Bytes()), err
}

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(content) // a bytes.Buffer takes everything
	_ = w.Close()
	return out.Bytes()
}

func zipped(t tree, modified time.Time) ([]byte, error) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range t.names() {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: modified}
		header.SetMode(modeOf(name))
		file, err := w.CreateHeader(header)
		if err == nil {
			_, err = file.Write(t[name])
		}
		if err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
