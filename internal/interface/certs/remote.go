package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
)

// Public is the authority's certificate, for a client that has none of its own.
func (a *Authority) Public() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.own.Leaf.Raw})
}

// ServerAt is the engine's side for clients of any make, which check the host that
// they dialled. It lets in those without a certificate, who must show a token.
func (a *Authority) ServerAt(hosts []string) (*tls.Config, error) {
	server := template("sluice")
	server.ExtKeyUsage, server.DNSNames = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, []string{engineName}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			server.IPAddresses = append(server.IPAddresses, ip)
		} else {
			server.DNSNames = append(server.DNSNames, host)
		}
	}
	bundle, err := issue(server, &a.own)
	if err != nil {
		return nil, err
	}
	config := a.Server()
	config.ClientAuth = tls.VerifyClientCertIfGiven
	config.Certificates[0], err = tls.X509KeyPair(bundle, bundle)
	return config, err
}

// Anonymous is the side of a client that has only what Public returned.
func Anonymous(public []byte) (*tls.Config, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(public) {
		return nil, errors.New("there is no sound certificate")
	}
	return &tls.Config{RootCAs: pool, ServerName: engineName, MinVersion: tls.VersionTLS13}, nil
}
