//! What help says beyond the flags' own descriptions: the groups of commands, and each command's
//! everyday flags and examples.

/// A command line, and what it does.
pub type Example = (&'static str, &'static str);

/// `devloop -h` describes these.
#[rustfmt::skip]
pub const EVERYDAY: [&str; 9] =
    ["init", "dev", "debug", "run", "status", "logs", "diff", "delete", "diagnose"];

#[rustfmt::skip]
pub const GROUPS: [(&str, &[&str]); 6] = [
    ("Develop", &["init", "dev", "debug", "run", "delete", "diagnose"]),
    ("From another terminal", &["status", "logs", "wait", "restart", "rebuild", "pause", "resume", "stop"]),
    ("Review", &["diff", "plan", "explain", "render", "kustomize", "sandbox"]),
    ("One step at a time", &["build", "test", "deploy", "apply", "verify", "exec"]),
    ("Config and settings", &["fix", "config", "schema", "inspect"]),
    ("About devloop", &["version", "completion", "man"]),
];

/// The flags that `-h` shows, in order. A command that is not here shows all of its own.
#[rustfmt::skip]
const FLAGS: &[(&str, &[&str])] = &[
    ("devloop", &["verbosity", "help", "version"]),
    ("devloop init", &["dry-run", "force", "assume-yes", "from", "artifact", "compose-file", "generate-manifests", "filename"]),
    ("devloop dev", &["profile", "module", "filename", "namespace", "kube-context", "default-repo", "port-forward", "live", "cleanup"]),
    ("devloop debug", &["profile", "module", "filename", "namespace", "kube-context", "default-repo", "port-forward", "launch-json"]),
    ("devloop run", &["profile", "module", "filename", "namespace", "kube-context", "default-repo", "tag", "tail", "port-forward", "sandbox"]),
    ("devloop delete", &["dry-run", "profile", "module", "filename", "namespace", "kube-context", "leftovers", "all"]),
    ("devloop diagnose", &["profile", "module", "filename", "namespace", "kube-context", "default-repo", "strict", "check-machine", "yaml-only"]),
    ("devloop status", &["output", "profile", "module", "namespace", "kube-context"]),
    ("devloop logs", &["follow", "since", "timestamps", "namespace", "kube-context"]),
    ("devloop diff", &["base", "output", "profile", "module", "filename", "namespace", "kube-context", "build-artifacts"]),
    ("devloop plan", &["profile", "module", "filename", "namespace", "apply-mode"]),
    ("devloop explain", &["profile", "module", "filename", "namespace", "offline"]),
    ("devloop render", &["output", "profile", "module", "filename", "namespace", "build-artifacts", "digest-source", "set", "offline"]),
    ("devloop kustomize", &["output", "compare", "enable-helm", "load-restrictor"]),
    ("devloop build", &["profile", "module", "filename", "default-repo", "tag", "push", "platform", "build-image", "file-output"]),
    ("devloop test", &["build-artifacts", "images", "profile", "module", "filename"]),
    ("devloop deploy", &["build-artifacts", "images", "profile", "module", "filename", "namespace", "kube-context", "status-check", "tail"]),
    ("devloop apply", &["filename", "namespace", "kube-context", "status-check", "tail"]),
    ("devloop verify", &["build-artifacts", "env-file", "profile", "module", "filename", "namespace"]),
    ("devloop exec", &["build-artifacts", "env-file", "profile", "module", "filename", "namespace"]),
    ("devloop filter", &["build-artifacts", "label", "set"]),
];

/// Those of `devloop -h`.
const FIRST_STEPS: [Example; 2] = [
    ("devloop init", "Write a config for this folder"),
    ("devloop dev", "Deploy, and follow every edit until Ctrl-C"),
];

/// An example belongs to each command that its line starts with.
#[rustfmt::skip]
const EXAMPLES: &[Example] = &[
    ("devloop init --dry-run", "Show what would be written"),
    ("devloop init --from deploy/overlays/staging", "Deploy this overlay, chart or folder"),
    ("devloop init --compose-file compose.yaml", "Write manifests from a Compose file"),
    ("devloop dev --port-forward", "Also reach every Service on a local port"),
    ("devloop dev -m api -n alice", "Work on one module, in a namespace of your own"),
    ("devloop dev --live", "Put edits into the running containers, with no new pod"),
    ("devloop debug --launch-json", "Let VS Code attach to each container"),
    ("devloop run --tail", "Deploy, and then show the logs"),
    ("devloop run -p staging -d registry.example/team", "Deploy a profile, with images pushed to your registry"),
    ("devloop delete --dry-run", "List what would be deleted"),
    ("devloop delete -n staging -p gpu", "Delete the deployment that was made with these flags"),
    ("devloop diagnose -o /dev/null", "Run the checks, without printing the config"),
    ("devloop diagnose --strict -p ci", "Fail if a run would"),
    ("devloop diagnose --yaml-only -p staging", "Print the config with a profile applied"),
    ("devloop status -o json", "Give the state of each service to a script"),
    ("devloop logs api -f --since 5m", "Follow one service, from five minutes ago"),
    ("devloop wait api --timeout 2m", "Return once the last edit to api is live"),
    ("devloop restart api", "Replace the pods of api"),
    ("devloop rebuild api", "Build api again, whatever the cache holds"),
    ("devloop pause api", "Edit api for a while without deploying it"),
    ("devloop resume", "Deploy whatever was held back"),
    ("devloop stop -n alice", "End the dev that deploys to this namespace"),
    ("devloop diff", "Compare with the cluster; exit with 1 if anything differs"),
    ("devloop diff --base origin/main -o markdown", "Describe a branch's changes for a pull request"),
    ("devloop plan -p staging", "Check a profile's order, with no cluster"),
    ("devloop explain deployment/web spec.replicas", "Find the file or patch that set a field"),
    ("devloop render --digest-source=none", "Leave images as the manifests name them"),
    ("devloop render -a built.json -o all.yaml", "Write the objects with the images of an earlier build"),
    ("devloop kustomize overlays/staging", "Print an overlay's objects"),
    ("devloop kustomize --compare", "Check that the kustomize program prints the same"),
    ("devloop sandbox -- devloop run --status-check=false", "Check that the project applies to an empty cluster"),
    ("devloop build -d registry.example/team --file-output built.json", "Build, and record the images for a later step"),
    ("devloop test -a built.json", "Test the images of an earlier build"),
    ("devloop deploy -a built.json -n staging", "Deploy the images of an earlier build"),
    ("devloop apply all.yaml", "Apply what `devloop render -o all.yaml` wrote"),
    ("devloop verify -a built.json", "Check a deployment, with the images of an earlier build"),
    ("devloop exec migrate -a built.json", "Run the action called migrate"),
    ("devloop fix --overwrite", "Upgrade the config in place"),
    ("devloop fix -o devloop.yaml", "Move to devloop's own schema"),
    ("devloop config set default-repo registry.example/team", "Push images there whenever the current context is used"),
    ("devloop config unset --global default-repo", "Remove the setting that all contexts share"),
    ("devloop config list --all", "Print the settings of every context"),
    ("devloop schema get devloop/v1", "Print the schema, for an editor"),
    ("devloop schema list", "List the versions of the config that load"),
    ("devloop schema status", "Print the schema of a status, for a script"),
    ("devloop inspect modules list", "List the modules and their files"),
    ("devloop inspect profiles list -m api", "List one module's profiles"),
    ("devloop version -o '{{.ConfigVersion}}'", "Print the newest schema of Skaffold's that loads"),
    ("devloop completion zsh", "Print the script to save as _devloop in a folder of $fpath"),
    ("devloop man dev", "Print one command's page, for `man -l -`"),
    ("devloop filter -a built.json", "Put the images of an earlier build into manifests"),
];

/// `command` is a whole name, such as `devloop config set`.
pub fn flags(command: &str) -> Option<&'static [&'static str]> {
    let found = FLAGS.iter().find(|(name, _)| *name == command);
    found.map(|(_, flags)| *flags)
}

pub fn examples(command: &str) -> Vec<Example> {
    if command == "devloop" {
        return FIRST_STEPS.into();
    }
    let is_its = |(line, _): &Example| format!("{line} ").starts_with(&format!("{command} "));
    EXAMPLES.iter().copied().filter(is_its).collect()
}
