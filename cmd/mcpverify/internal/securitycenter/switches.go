package securitycenter

// A Switch makes the reference system behave in one particular way. The empty
// switch is the plain, healthy system.
type Switch string

// Faults of the audit log.
const (
	NoAudit           Switch = "no-audit"
	PartialAudit      Switch = "partial-audit"
	LostUser          Switch = "lost-user"
	LongArgument      Switch = "long-argument"
	LostWhileBusy     Switch = "lost-while-busy"
	QueueDrop         Switch = "queue-drop"
	CrashLoss         Switch = "crash-loss"
	OneBadRow         Switch = "one-bad-row"
	DuplicateRow      Switch = "duplicate-row"
	LoggedAsHuman     Switch = "logged-as-human"
	ActorTypeCase     Switch = "actor-type-case"
	ServiceAccount    Switch = "service-account"
	EmptyOwner        Switch = "empty-owner"
	StickyIdentity    Switch = "sticky-identity"
	SwappedOwners     Switch = "swapped-owners"
	WrongEmail        Switch = "wrong-email"
	StaleKeyID        Switch = "stale-key-id"
	MetadataAbsent    Switch = "metadata-absent"
	MetadataNull      Switch = "metadata-null"
	MetadataEmpty     Switch = "metadata-empty"
	SameAction        Switch = "same-action"
	FailureAsSuccess  Switch = "failure-as-success"
	HoursOff          Switch = "hours-off"
	RowRewritten      Switch = "row-rewritten"
	RowDeleted        Switch = "row-deleted"
	KeyInMetadata     Switch = "key-in-metadata"
	KeyEncoded        Switch = "key-encoded"
	UnloggedRefusal   Switch = "unlogged-refusal"
	CopyAsHuman       Switch = "copy-as-human"
	RefusalUnderOther Switch = "refusal-under-other"
	RevocationErased  Switch = "revocation-erased"
	SharedBot         Switch = "shared-bot"
	BusyFailures      Switch = "busy-failures"
	LateUnderLoad     Switch = "late-under-load"
)

// Faults that a suite written the natural way does not meet.
const (
	RolledBack        Switch = "rolled-back"
	UnloggedDenial    Switch = "unlogged-denial"
	UnloggedInvalid   Switch = "unlogged-invalid"
	OnlyTools         Switch = "only-tools"
	UnloggedBatch     Switch = "unlogged-batch"
	UnloggedCancel    Switch = "unlogged-cancel"
	NULDropsRow       Switch = "nul-drops-row"
	FailsOpen         Switch = "fails-open"
	DenialAsSuccess   Switch = "denial-as-success"
	SecretArgument    Switch = "secret-argument"
	RejectedKeyLogged Switch = "rejected-key-logged"
	KeyInOtherColumn  Switch = "key-in-other-column"
	StaleResource     Switch = "stale-resource"
	ActorFromHeader   Switch = "actor-from-header"
	ActorFromArgument Switch = "actor-from-argument"
	ActorFromSession  Switch = "actor-from-session"
	GlobalUser        Switch = "global-user"
	WrongTenant       Switch = "wrong-tenant"
	OpenTenants       Switch = "open-tenants"
	DeleteCascades    Switch = "delete-cascades"
	CachedReplica     Switch = "cached-replica"
	SessionlessCheck  Switch = "sessionless-check"
	BackAfterRestart  Switch = "back-after-restart"
	DisabledWorks     Switch = "disabled-works"
	WritesTakeRevoked Switch = "writes-take-revoked"
)

// Faults of key checking.
const (
	KeyCache        Switch = "key-cache"
	SessionKeepsKey Switch = "session-keeps-key"
	StaleReplica    Switch = "stale-replica"
	Refusal500      Switch = "refusal-500"
	RevokeFails     Switch = "revoke-fails"
	BadKeyUnclear   Switch = "bad-key-unclear"
)

// Faults of the MCP server and of the web page.
const (
	ToolAppears        Switch = "tool-appears"
	DescriptionChanges Switch = "description-changes"
	TestTool           Switch = "test-tool"
	StdoutLogs         Switch = "stdout-logs"
	MissingTool        Switch = "missing-tool"
	EnglishDescription Switch = "english-description"
	ForwardsQ          Switch = "forwards-q"
	AlteredData        Switch = "altered-data"
	StartsWithoutKey   Switch = "starts-without-key"
	AcceptsShortKey    Switch = "accepts-short-key"
	NoArgumentCheck    Switch = "no-argument-check"
	StalePage          Switch = "stale-page"
)

// Healthy behaviour that a careless verifier would take for a fault.
const (
	LateRows       Switch = "late-rows"
	BatchedRows    Switch = "batched-rows"
	UnorderedIDs   Switch = "unordered-ids"
	BusyBackend    Switch = "busy-backend"
	BusyOwner      Switch = "busy-owner"
	SetUpRows      Switch = "setup-rows"
	BigIDs         Switch = "big-ids"
	RoundedTimes   Switch = "rounded-times"
	OtherTimezone  Switch = "other-timezone"
	SlowRevocation Switch = "slow-revocation"
	LoggedGrace    Switch = "logged-grace"
	NoisyStderr    Switch = "noisy-stderr"
	PagedTools     Switch = "paged-tools"
)
