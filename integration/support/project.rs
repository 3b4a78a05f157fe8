//! One test's world: a project folder, a home folder and, with a cluster, a namespace.
//!
//! In files, arguments and object names, `@ID@` stands for the project's unique name, which is
//! also its namespace. Put it in the name of anything cluster-wide, such as a CRD's group.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{Cluster, DEVLOOP, Exec, Run, Running, eventually, repository, tool};

const CLUSTER_WIDE: &str = "namespaces,crds,clusterroles,clusterrolebindings,priorityclasses,\
    ingressclasses,apiservices,validatingwebhookconfigurations,mutatingwebhookconfigurations";

pub struct Project {
    /// Unique, and valid as a name of any kind.
    pub id: String,
    /// The project folder. Its path has a space in it.
    pub dir: PathBuf,
    pub home: PathBuf,
    scratch: PathBuf,
    variables: Vec<(OsString, OsString)>,
    cluster: Option<Cluster>,
}

fn unique_name() -> String {
    format!("t{:010x}", fastrand::u64(..1 << 40))
}

impl Project {
    /// With no cluster at all.
    pub fn new() -> Self {
        let id = unique_name();
        let temporary = std::env::temp_dir().canonicalize().unwrap();
        let scratch = temporary.join(format!("devloop-test-{id}"));
        let (dir, home) = (scratch.join("my project"), scratch.join("home"));
        for folder in [&scratch, &dir, &home] {
            fs_err::create_dir(folder).unwrap();
        }
        Self {
            id,
            dir,
            home,
            scratch,
            variables: Vec::new(),
            cluster: None,
        }
    }

    /// With a new namespace in the shared cluster.
    pub fn with_cluster() -> Self {
        Self::on(&Cluster::shared())
    }

    /// With a new namespace in this cluster, which is the current one in its kubeconfig.
    pub fn on(cluster: &Cluster) -> Self {
        let mut project = Self::new();
        let mut settings = cluster.settings().clone();
        settings["contexts"][0]["context"]["namespace"] = json!(project.id);
        // Under the sandbox's own name, devloop would not wait for the rollouts that tests act out.
        if cluster.is_sandbox() {
            settings["contexts"][0]["name"] = json!("test");
            settings["current-context"] = json!("test");
        }
        for kubeconfig in [project.kubeconfig(), project.admin_kubeconfig()] {
            write_private(&kubeconfig, &settings);
        }
        project.cluster = Some(cluster.clone());
        project.kubectl("create namespace @ID@").succeeds();
        project
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir.join(relative)
    }

    /// Writes a file and its folders. Text that starts with a line break loses it, and the
    /// indentation of its first line is taken from every line.
    pub fn write(&self, relative: &str, text: impl AsRef<str>) -> &Self {
        self.write_bytes(relative, self.expand(&dedent(text.as_ref())))
    }

    pub fn write_bytes(&self, relative: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, bytes).unwrap();
        self
    }

    pub fn write_script(&self, relative: &str, text: impl AsRef<str>) -> &Self {
        // Written by a child: a file that another test's fork holds open cannot be run.
        self.write(&format!("{relative}.new"), text);
        let install = r#"cp "$1.new" "$1" && rm "$1.new" && chmod +x "$1""#;
        let mut shell = tool("sh");
        shell.args(["-c", install, "sh"]).arg(self.path(relative));
        shell.run().succeeds();
        self
    }

    pub fn read(&self, relative: &str) -> String {
        fs_err::read_to_string(self.path(relative)).unwrap()
    }

    /// Replaces text that must be there.
    #[track_caller]
    pub fn edit(&self, relative: &str, from: &str, to: &str) -> &Self {
        let (text, from) = (self.read(relative), self.expand(from));
        assert!(text.contains(&from), "{relative} has no {from:?}:\n{text}");
        self.write_bytes(relative, text.replace(&from, &self.expand(to)))
    }

    pub fn remove(&self, relative: &str) -> &Self {
        let path = self.path(relative);
        let removed = fs_err::remove_file(&path).or_else(|_| fs_err::remove_dir_all(&path));
        removed.unwrap();
        self
    }

    /// Copies the contents of `examples/NAME` into the project folder.
    pub fn copy_example(&self, name: &str) -> &Self {
        let contents = repository().join("examples").join(name).join(".");
        let mut copy = tool("cp");
        copy.arg("-R").arg(contents).arg(&self.dir).run().succeeds();
        self
    }

    /// Sets a variable for every later command.
    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// Later commands find this folder's programs before any others.
    pub fn put_first_on_path(&mut self, folder: &Path) -> &mut Self {
        let mut path = OsString::from(folder);
        path.push(":");
        path.push(super::tools::search_path());
        self.env("PATH", path)
    }

    /// From now on `helm` is Helm 3.
    pub fn use_helm_3(&mut self) {
        let folder = std::env::var_os("DEVLOOP_TEST_HELM3");
        let folder = folder.expect("DEVLOOP_TEST_HELM3 is not set: run integration/test");
        self.put_first_on_path(folder.as_ref());
        let mut version = self.program("helm", "version --short");
        version.run().succeeds().says("v3.");
    }

    /// Any program, in the project's folder and world. `arguments` are split as a shell would.
    pub fn program(&self, name: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = tool(name);
        command
            .args(shlex::split(&self.expand(arguments)).expect("unbalanced quotes"))
            .current_dir(&self.dir)
            .env("HOME", &self.home)
            .env("KUBECONFIG", self.kubeconfig())
            .envs(self.variables.iter().cloned());
        command
    }

    /// devloop, not yet started, for a test that must change its environment or folder.
    pub fn command(&self, arguments: &str) -> Command {
        self.program(&*DEVLOOP, arguments)
    }

    #[track_caller]
    pub fn devloop(&self, arguments: &str) -> Run {
        self.command(arguments).run()
    }

    #[track_caller]
    pub fn start(&self, arguments: &str) -> Running {
        self.command(arguments).stdin(Stdio::piped()).start()
    }

    /// Runs git with an author set, and expects success.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> Run {
        let settings =
            "-c user.name=test -c user.email=test@example.com -c init.defaultBranch=main";
        let mut git = self.program("git", &format!("{settings} {arguments}"));
        git.env("GIT_CONFIG_NOSYSTEM", "1").run().succeeds()
    }

    /// kubectl as an admin in the project's namespace, whatever was done to [`Self::kubeconfig`].
    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> Run {
        self.admin(arguments).run()
    }

    /// The same, not yet started.
    pub fn admin(&self, arguments: &str) -> Command {
        let mut kubectl = self.program("kubectl", arguments);
        kubectl.env("KUBECONFIG", self.admin_kubeconfig());
        kubectl
    }

    /// An object such as `configmap/a` or `configmap/a -n other`. None if it is gone or going.
    #[track_caller]
    pub fn get(&self, object: &str) -> Option<Value> {
        let found = self.kubectl(&format!("get {object} --ignore-not-found -o json"));
        if found.stderr.contains("doesn't have a resource type") {
            return None;
        }
        let found = found.succeeds();
        let object = (!found.stdout.is_empty()).then(|| found.json());
        object.filter(is_staying)
    }

    #[track_caller]
    pub fn exists(&self, object: &str) -> bool {
        self.get(object).is_some()
    }

    /// The value at a JSON pointer such as `/data/key`; null if the object or field is missing.
    #[track_caller]
    pub fn field(&self, object: &str, pointer: &str) -> Value {
        let object = self.get(object).unwrap_or_default();
        object.pointer(pointer).cloned().unwrap_or_default()
    }

    /// The objects that a query such as `configmaps,secrets -l a=b` finds, less those going.
    #[track_caller]
    pub fn list(&self, query: &str) -> Vec<Value> {
        let list = self.kubectl(&format!("get {query} -o json")).succeeds();
        let items = list.json()["items"].as_array().cloned().unwrap_or_default();
        items.into_iter().filter(is_staying).collect()
    }

    /// The kubeconfig that devloop is given.
    pub fn kubeconfig(&self) -> PathBuf {
        self.scratch.join("kubeconfig")
    }

    /// Changes devloop's kubeconfig, which has one cluster, one user and one context.
    pub fn edit_kubeconfig(&self, change: impl FnOnce(&mut Value)) -> &Self {
        let text = fs_err::read_to_string(self.kubeconfig()).unwrap();
        let mut settings = serde_yaml::from_str(&text).unwrap();
        change(&mut settings);
        write_private(&self.kubeconfig(), &settings);
        self
    }

    /// From now on devloop has the `edit` role in the project's namespace, and nothing else.
    pub fn limit_to_namespace(&self) -> &Self {
        self.kubectl("create serviceaccount tenant").succeeds();
        self.kubectl("create rolebinding tenant --clusterrole edit --serviceaccount @ID@:tenant")
            .succeeds();
        let token = self.kubectl("create token tenant").succeeds().stdout;
        self.edit_kubeconfig(|settings| {
            settings["users"][0]["user"] = json!({"token": token.trim()});
        });
        let started = std::time::Instant::now();
        eventually("the role to take effect", || {
            let mut asked = self.program("kubectl", "auth can-i create configmaps");
            let answer = asked.run();
            let is_allowed = answer.code == Some(0);
            // Failing here, and not in the wait, shows what kubectl said.
            if !is_allowed && started.elapsed() > super::patience() / 2 {
                answer.succeeds();
            }
            is_allowed
        });
        self
    }

    /// Applies `policy.yaml`, an admission policy for the project's namespace. It takes effect later.
    pub fn apply_policy(&self, rule: &str, validation: &str, action: &str) {
        let policy = format!(
            "
            apiVersion: admissionregistration.k8s.io/v1
            kind: ValidatingAdmissionPolicy
            metadata: {{name: @ID@}}
            spec:
              matchConstraints:
                namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: @ID@}}}}
                resourceRules: [{rule}]
              validations: [{validation}]
            ---
            apiVersion: admissionregistration.k8s.io/v1
            kind: ValidatingAdmissionPolicyBinding
            metadata: {{name: @ID@}}
            spec: {{policyName: @ID@, validationActions: [{action}]}}
            "
        );
        self.write("policy.yaml", policy);
        self.kubectl("apply -f policy.yaml").succeeds();
    }

    /// Puts the project's id in place of `@ID@`.
    pub fn expand(&self, text: &str) -> String {
        text.replace("@ID@", &self.id)
    }

    /// One that goes straight to the cluster as an admin.
    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.scratch.join("admin.kubeconfig")
    }

    fn remove_from_cluster(&self) {
        let all = self.kubectl(&format!("get {CLUSTER_WIDE} -o name")).stdout;
        let ours: Vec<_> = all.lines().filter(|name| name.contains(&self.id)).collect();
        self.kubectl(&format!("delete --wait=false {}", ours.join(" ")));
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if self.cluster.as_ref().is_some_and(|it| !it.is_sandbox()) {
            self.remove_from_cluster();
        }
        let _ = std::fs::remove_dir_all(&self.scratch);
    }
}

fn is_staying(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_null()
}

fn write_private(path: &Path, settings: &Value) {
    use std::os::unix::fs::PermissionsExt;
    fs_err::write(path, format!("{settings:#}")).unwrap();
    fs_err::set_permissions(path, PermissionsExt::from_mode(0o600)).unwrap();
}

fn dedent(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else {
        return text.to_owned();
    };
    let indent = &text[..text.len() - text.trim_start_matches(' ').len()];
    let lines = text.trim_end_matches(' ').split_inclusive('\n');
    lines
        .map(|line| line.strip_prefix(indent).unwrap_or(line))
        .collect()
}
