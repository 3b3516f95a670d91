package reconcile

// The planner's reasons. They are stable: conditions and JSON output carry them.
// Those for failed calls are in packages azure, vault and kube, and those for a
// frozen cluster in package policy.
const (
	// Why a step is planned.
	Missing        = "Missing"
	Differs        = "Differs"
	Due            = "Due"
	Requested      = "Requested"
	TokenRejected  = "TokenRejected"
	Superseded     = "Superseded"
	ClusterGone    = "ClusterGone"
	ClusterRebuilt = "ClusterRebuilt"
	Unwanted       = "Unwanted"

	// Why nothing is needed.
	InLine        = "InPlace"
	OwnedByOthers = "OwnedByOthers"
	Frozen        = "Frozen"
	RuleUnmatched = "RuleUnmatched"

	// What a step waits for.
	ClusterBusy     = "ClusterBusy"
	ClusterStopped  = "ClusterStopped"
	Updating        = "Updating"
	AwaitingIssuer  = "AwaitingIssuer"
	AwaitingAddon   = "AwaitingAddonIdentity"
	AwaitingOverlap = "AwaitingOverlap"
	AwaitingStep    = "AwaitingStep"
	Changed         = "ChangedMeanwhile"
	UpdateLimit     = "UpdateLimit"
	CleanupLimit    = "CleanupLimit"
	ReportMode      = "ReportMode"

	// What blocks a step.
	IssuerOff        = "IssuerOff"
	ClusterFailed    = "ClusterFailed"
	Reverted         = "Reverted"
	IdentityFull     = "IdentityFull"
	FICConflict      = "FICConflict"
	NoAddonIdentity  = "NoAddonIdentity"
	NoLocalAccounts  = "LocalAccountsDisabled"
	SecretDisabled   = "SecretDisabled"
	NotRevocable     = "NotRevocable"
	ObjectConflict   = "ObjectConflict"
	NamespaceMissing = "NamespaceMissing"
	TenantRefuses    = "TenantRefuses"
)
