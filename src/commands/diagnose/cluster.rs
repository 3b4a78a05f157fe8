//! Checks that the cluster answers, and that the user may deploy the project to it.

use sha2::{Digest, Sha256};

use super::machine::TimeLimit;
use super::manifests::Manifests;
use crate::build::LocalCluster;
use crate::cluster::{Request, Target};
use crate::commands::connect::{check_reachable, connect};
use crate::commands::flags::cluster::ClusterFlags;
use crate::commands::flags::deploy::OwnerFlags;
use crate::config::Project;
use crate::deploy::access::{AccessReport, Declared, Denial, Purpose};
use crate::deploy::{DeployTarget, Options};
use crate::error::{Code, Error, Result};
use crate::event::{Check, Reporter};

#[derive(Clone)]
pub struct Connection {
    pub target: DeployTarget,
    version: String,
}

pub async fn open(
    project: Option<&Project>,
    flags: &ClusterFlags,
    limit: TimeLimit,
) -> Result<Connection, Check> {
    let chosen = flags
        .target(None)
        .map_err(|error| Check::failed("cluster", &error))?;
    let context = &chosen.context;
    let opened = async {
        // Nothing is written, so with no project any id will do.
        let project_id = project.is_none().then(|| "diagnose".to_owned());
        let owner = OwnerFlags {
            adopt: false,
            project_id,
        };
        let silent = Reporter::default();
        let login = connect(project, flags, &owner, Options::default(), &silent);
        let target = limit
            .on(
                &format!("the login for context `{context}` did not end"),
                login,
            )
            .await?;
        let request = Request::get("/version".into());
        let answer = async {
            let (reachable, version) =
                tokio::join!(check_reachable(&target), target.cluster.send(&request));
            reachable.map(|()| version.map(|reply| reply.body).unwrap_or_default())
        };
        let late = format!(
            "the cluster of context `{context}` at {} did not answer",
            chosen.server()
        );
        let version = limit.on(&late, answer).await?;
        let version = version["gitVersion"]
            .as_str()
            .unwrap_or("of an unknown version")
            .to_owned();
        Ok(Connection { target, version })
    };
    (opened.await).map_err(|error: Error| {
        Check::failed("cluster", &error).also_hint(&cure(&chosen, error.code()))
    })
}

fn cure(target: &Target, code: Code) -> String {
    let is_down = matches!(code, Code::Unreachable | Code::Timeout);
    let try_it = format!(
        "`kubectl --context={} cluster-info`",
        quoted(&target.context)
    );
    let start = match LocalCluster::detect(&target.context, &target.cluster, None, true) {
        _ if !is_down => return format!("test it with {try_it}"),
        Some(LocalCluster::Kind(name)) => {
            format!("docker start {}", quoted(&format!("{name}-control-plane")))
        }
        Some(LocalCluster::K3d(name)) => format!("k3d cluster start {}", quoted(&name)),
        Some(LocalCluster::Minikube(name)) => format!("minikube start --profile={}", quoted(&name)),
        _ => return format!("test your VPN, proxy and login with {try_it}"),
    };
    format!("start it with `{start}`")
}

impl Connection {
    pub async fn check(
        &self,
        project: Option<&Project>,
        manifests: Option<&Manifests>,
        limit: TimeLimit,
    ) -> Vec<Check> {
        let Options {
            context, server, ..
        } = &*self.target.options;
        let answers = format!(
            "context `{context}` answers at {server}, Kubernetes {}",
            self.version
        );
        let mut checks = vec![Check::ok("cluster", answers)];
        let declared = Declared {
            project,
            rendered: manifests.map(|it| &it.rendered),
            in_releases: manifests.map_or(&[], |it| &it.in_releases),
        };
        let reviewed = async {
            let (report, user) = tokio::join!(
                self.target.review_access(&declared),
                self.target.user_name()
            );
            Ok((report?, user))
        };
        match limit
            .tripled()
            .on("the reviews were not answered", reviewed)
            .await
        {
            Ok((report, user)) => checks.extend(findings(
                &report,
                user.as_deref(),
                context,
                manifests.is_some(),
            )),
            Err(error) => checks.push(Check::warning(
                "permissions",
                &error.about("they could not be reviewed"),
            )),
        }
        checks
    }
}

fn findings(
    report: &AccessReport,
    user: Option<&str>,
    context: &str,
    is_rendered: bool,
) -> Vec<Check> {
    let mut checks = Vec::new();
    for name in &report.missing_namespaces {
        let create = format!(
            "kubectl --context={} create namespace {}",
            quoted(context),
            quoted(name)
        );
        let error = Error::new(format!("the namespace `{name}` does not exist"));
        let check = Check::failed("cluster", &error.hint(format!("run `{create}`")));
        // Manifests that were not rendered may declare it.
        checks.push(if is_rendered {
            check
        } else {
            check.at_most_a_warning()
        });
    }
    // An operator or a chart of the project may add the kind before it is needed.
    checks.extend(
        report
            .unknown_kinds
            .iter()
            .map(|it| Check::warning("cluster", it)),
    );
    checks.extend(report.denials.iter().map(|it| denied(it, user)));
    if report.denials.is_empty() {
        let needs = if is_rendered {
            "the project"
        } else {
            "devloop itself"
        };
        let namespaces = Vec::from_iter(report.namespaces.iter().map(String::as_str)).join(", ");
        let user = user.unwrap_or("your user");
        checks.push(Check::ok(
            "permissions",
            format!("{user} has all that {needs} needs in {namespaces}"),
        ));
    }
    checks
}

fn denied(denial: &Denial, user: Option<&str>) -> Check {
    let (stops_deploys, consequence) = match denial.purpose {
        Purpose::Apply => (true, "they cannot be deployed"),
        Purpose::Inventory => (true, "devloop cannot record what it creates"),
        Purpose::Releases => (true, "Helm releases cannot be recorded"),
        Purpose::Cleanup => (false, "they cannot be pruned or cleaned up"),
        Purpose::Rollouts => (false, "rollouts and pods cannot be followed"),
        Purpose::Logs => (false, "no logs are shown"),
        Purpose::Exec => (
            false,
            "file sync, live update and container hooks do not work",
        ),
        Purpose::Forwards => (false, "no port can be forwarded"),
    };
    let (verbs, resources) = (denial.verbs.join(","), denial.resources.join(","));
    let namespace = &denial.namespace;
    let (place, role, scope) = match &**namespace {
        "" => ("the cluster", "clusterrole", String::new()),
        name => (name, "role", format!(" -n {}", quoted(name))),
    };
    let message = format!(
        "you may not {} {} in {place}, so {consequence}",
        either(&denial.verbs),
        either(&denial.resources)
    );
    // The same grant always has the same name, and no two grants share one.
    let user = quoted(user.unwrap_or("YOUR-USER"));
    let hash = hex::encode(Sha256::digest(format!("{user} {verbs} {resources}")));
    let name = format!("devloop-{}", &hash[..8]);
    let error = Error::of(Code::Forbidden, message).hint(format!(
        "an admin can run `kubectl create {role} {name}{scope} --verb={verbs} --resource={} \
         && kubectl create {role}binding {name}{scope} --{role}={name} --user={user}`",
        Vec::from_iter(denial.resources.iter().map(|it| quoted(it))).join(",")
    ));
    match stops_deploys {
        true => Check::failed("permissions", &error),
        false => Check::warning("permissions", &error),
    }
}

fn either(words: &[impl AsRef<str>]) -> String {
    match &Vec::from_iter(words.iter().map(AsRef::as_ref))[..] {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        fewer => fewer.concat(),
    }
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
