package chain

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
)

// ErrNoSealKey means that the key which must sign the next seal is gone.
var ErrNoSealKey = errors.New("the seal key is missing or does not belong to this journal")

const (
	// SealKeyPath is the file beside the journal that holds the seal key.
	SealKeyPath = "seal.key"

	// slotSpacing keeps the two seeds in different disk blocks, so that a torn
	// write of one spares the other.
	slotSpacing = 4096
)

// A keyFile has two slots: the key in force, and during a seal the next one.
// It is written in place, because replacing the file would leave the old key
// in freed blocks.
type keyFile struct {
	file DiskFile
	slot int64
	key  ed25519.PrivateKey
}

func createKeyFile(disk Disk) (*keyFile, error) {
	file, err := disk.OpenWrite(SealKeyPath)
	if err != nil {
		return nil, err
	}
	k := &keyFile{file: file, slot: 1}
	next, err := k.storeNext()
	if err == nil {
		err = k.handOver(next)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return k, nil
}

// openKeyFile finds the private half of want.
func openKeyFile(disk Disk, want SealKey) (*keyFile, error) {
	f, err := OpenFile(disk, SealKeyPath)
	if IsAbsent(err) {
		return nil, ErrNoSealKey
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	var seed [ed25519.SeedSize]byte
	defer clear(seed[:])
	for slot := range int64(2) {
		if _, err := f.ReadAt(seed[:], slot*slotSpacing); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		key := ed25519.NewKeyFromSeed(seed[:])
		if publicKey(key) == want {
			file, err := disk.OpenWrite(SealKeyPath)
			if err != nil {
				return nil, err
			}
			return &keyFile{file, slot, key}, nil
		}
		clear(key)
	}
	return nil, ErrNoSealKey
}

// storeNext makes a new key durable beside the one in force.
func (k *keyFile) storeNext() (ed25519.PrivateKey, error) {
	_, next, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	return next, k.writeSpare(next[:ed25519.SeedSize])
}

// handOver puts next in force and erases the key before it.
func (k *keyFile) handOver(next ed25519.PrivateKey) error {
	clear(k.key)
	k.key, k.slot = next, 1-k.slot
	return k.eraseSpare()
}

func (k *keyFile) eraseSpare() error { return k.writeSpare(make([]byte, ed25519.SeedSize)) }

func (k *keyFile) writeSpare(seed []byte) error {
	if _, err := k.file.WriteAt(seed, (1-k.slot)*slotSpacing); err != nil {
		return err
	}
	return k.file.Sync()
}

// isIntact reports whether the next writer would find the key in force.
func (k *keyFile) isIntact() (bool, error) {
	var seed [ed25519.SeedSize]byte
	defer clear(seed[:])
	if _, err := k.file.(io.ReaderAt).ReadAt(seed[:], k.slot*slotSpacing); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	return subtle.ConstantTimeCompare(seed[:], k.key[:ed25519.SeedSize]) == 1, nil
}

func (k *keyFile) close() error {
	clear(k.key)
	return k.file.Close()
}
