package shape

import (
	"time"

	pb "sluice/api/sluice/v1"
)

// Grant describes credentials, without their secret.
type Grant struct {
	Name      string     `json:"name"`
	ReadOnly  bool       `json:"read_only"`
	Token     bool       `json:"token"`
	GrantedAt *time.Time `json:"granted_at"`
	ExpiresAt *time.Time `json:"expires_at"`
	Expired   bool       `json:"expired"`
}

// OfGrant describes a grant.
func OfGrant(g *pb.Grant) Grant {
	return Grant{Name: g.Name, ReadOnly: g.ReadOnly, Token: g.Token, GrantedAt: timeOf(g.GrantedAt), ExpiresAt: timeOf(g.ExpiresAt), Expired: g.Expired}
}

// Granted is the output of remote grant.
type Granted struct {
	Grant
	Address string `json:"address"`
	File    string `json:"file"`
}

// Revoked is the output of remote revoke.
type Revoked struct {
	Grant
	Remaining int32 `json:"remaining"`
}

// Grants is the output of remote list.
type Grants struct {
	Address string   `json:"address"`
	Trouble string   `json:"trouble"`
	Grants  []Grant  `json:"grants"`
	Notes   []string `json:"notes"`
}

// OfGrants describes remote access.
func OfGrants(list *pb.ListGrantsResponse) Grants {
	all := Grants{Address: list.Address, Trouble: list.Trouble, Grants: []Grant{}, Notes: append([]string{}, list.Notes...)}
	for _, g := range list.Grants {
		all.Grants = append(all.Grants, OfGrant(g))
	}
	return all
}
