package cleanup

// Manifest is what a policy says about itself.
type Manifest struct {
	// Name is the command: lowercase letters, digits and inner dashes.
	Name    string `json:"name"`
	Version string `json:"version"`
	// Summary is one line, and Help the longer text of --help.
	Summary string `json:"summary"`
	Help    string `json:"help,omitempty"`
	// Namespace says what -n and -A mean. By default they are usage errors.
	Namespace NamespaceUse `json:"namespace,omitempty"`
	// OlderThanSeconds is the default of --older-than.
	OlderThanSeconds uint32 `json:"olderThanSeconds,omitempty"`
	// HoldDisksSeconds is the default of --hold-disks.
	HoldDisksSeconds uint32 `json:"holdDisksSeconds,omitempty"`
	// Roles are the further clusters that --bind may give it.
	Roles []Role `json:"roles,omitempty"`
	// Scan, if it is set, has `scan` run the policy.
	Scan *Scan `json:"scan,omitempty"`
	// Diagnoses says that what it keeps is its result.
	Diagnoses bool `json:"diagnoses,omitempty"`
	// Drastic says that it deletes what is in use, and so needs -n, or -A and the context's name.
	Drastic bool `json:"drastic,omitempty"`
	// Grants are all that it may read and propose.
	Grants []Grant `json:"grants"`
}

type NamespaceUse string

const (
	// NamespaceTargets is a limit on targets, which the host enforces.
	NamespaceTargets NamespaceUse = "targets"
	// NamespaceOne is an input, by default the context's namespace.
	NamespaceOne NamespaceUse = "one"
	// NamespaceOneOrAll is an input, by default all namespaces.
	NamespaceOneOrAll NamespaceUse = "oneOrAll"
)

type Role struct {
	Name     string `json:"name"`
	Help     string `json:"help"`
	Required bool   `json:"required,omitempty"`
}

type Scan struct {
	Arguments []string `json:"arguments,omitempty"`
	// Omits says what the arguments leave out.
	Omits string `json:"omits,omitempty"`
}

type Grant struct {
	// Resources are names such as "pods" and "deployments.apps", or "*".
	Resources []string `json:"resources"`
	Verbs     []Verb   `json:"verbs"`
	// Role and Prefix name the clusters that it covers. By default that is the main one.
	Role   string `json:"role,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	// When limits it to the runs with a certain argument.
	When *Condition `json:"when,omitempty"`
	// NarrowedBy tells `policy rbac` of a list parameter that names the only types used.
	NarrowedBy string `json:"narrowedBy,omitempty"`
	// NamedBy tells `policy rbac` of a parameter that names the only objects used.
	NamedBy string `json:"namedBy,omitempty"`
	// ClusterScoped tells `policy rbac` that its types have no namespaces.
	ClusterScoped bool `json:"clusterScoped,omitempty"`
	// ClusterWide tells `policy rbac` that it is used in every namespace, whatever -n says.
	ClusterWide bool `json:"clusterWide,omitempty"`
}

type Condition struct {
	Parameter string `json:"parameter"`
	Is        any    `json:"is"`
}

type Verb string

const (
	VerbRead            Verb = "read"
	VerbDelete          Verb = "delete"
	VerbPatch           Verb = "patch"
	VerbCreate          Verb = "create"
	VerbClearFinalizers Verb = "clear-finalizers"
)
