// Package certs makes the certificates with which an engine and its workers know
// each other. They are trusted by nothing else, and trust nothing else.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/google/renameio/v2"
)

const engineName = "engine.sluice.invalid"

// An Authority is an engine's own certificate, which also signs its workers'.
type Authority struct{ own tls.Certificate }

// Load reads an authority from a file, which it makes first if need be.
func Load(path string) (*Authority, error) {
	bundle, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if bundle, err = NewBundle(); err == nil {
			err = renameio.WriteFile(path, bundle, 0o600)
		}
	}
	if err != nil {
		return nil, err
	}
	authority, err := Parse(bundle)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return authority, nil
}

// NewBundle makes the key and certificate of a new authority, as PEM.
func NewBundle() ([]byte, error) {
	own := template(engineName)
	own.IsCA, own.BasicConstraintsValid, own.KeyUsage, own.DNSNames = true, true, own.KeyUsage|x509.KeyUsageCertSign, []string{engineName}
	return issue(own, nil)
}

// Parse reads what NewBundle made.
func Parse(bundle []byte) (*Authority, error) {
	own, err := tls.X509KeyPair(bundle, bundle)
	return &Authority{own}, err
}

// Issue returns a key, its certificate and the authority's, in one PEM file.
func (a *Authority) Issue(name string) ([]byte, error) {
	client := template(name)
	client.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	bundle, err := issue(client, &a.own)
	return append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.own.Leaf.Raw})...), err
}

// Nodes' clocks may be wrong, and a certificate is useless once its pilot is over.
func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature,
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC),
	}
}

// issue makes a key and a certificate, which is self-signed without a signer.
func issue(certificate *x509.Certificate, signer *tls.Certificate) ([]byte, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // not every TLS library takes Ed25519
	if err != nil {
		return nil, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: certificate, PrivateKey: private}
	}
	signed, err := x509.CreateCertificate(rand.Reader, certificate, signer.Leaf, private.Public(), signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	return append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})...), err
}

// Server is the engine's side of a connection.
func (a *Authority) Server() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{a.own}, ClientCAs: poolOf(a.own.Leaf), ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13}
}

// Client is a worker's side, from what Issue returned.
func Client(bundle []byte) (*tls.Config, error) {
	own, err := tls.X509KeyPair(bundle, bundle)
	if err != nil {
		return nil, err
	}
	authority, err := x509.ParseCertificate(own.Certificate[len(own.Certificate)-1])
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{own}, RootCAs: poolOf(authority), ServerName: engineName, MinVersion: tls.VersionTLS13}, nil
}

func poolOf(certificate *x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(certificate)
	return pool
}
