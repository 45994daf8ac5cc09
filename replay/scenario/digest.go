package scenario

// Digest contains the credentials for HTTP Digest authentication.
type Digest struct {
	Pos Pos
	// Username is a template.
	Username string `yaml:"username"`
	// Password is a template.
	Password string `yaml:"password"`
}

// ListTemplates returns the username and the password with their keys. d may be nil.
func (d *Digest) ListTemplates() Pairs {
	if d == nil {
		return nil
	}
	return Pairs{{Pos: d.Pos, Key: "digest.username", Value: d.Username}, {Pos: d.Pos, Key: "digest.password", Value: d.Password}}
}
