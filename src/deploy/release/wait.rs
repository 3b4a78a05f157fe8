//! The waits that are part of a Helm release: for its CRDs, its hooks and, with `wait`, its objects.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::cluster::Detail;
use crate::deploy::DeployTarget;
use crate::deploy::place::{DesiredObject, defined_by};
use crate::error::{Code, Error, Result};
use crate::helm::{Revision, UpgradeOptions};
use crate::manifest::{Object, ObjectId};
use crate::observe::status;

/// As long as Helm waits for the CRDs of `crds/`.
const CRD_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Waits until discovery lists the kinds of the CRDs among `objects`.
pub async fn until_served(target: &DeployTarget, objects: &[Arc<DesiredObject>]) -> Result<()> {
    let cluster = &target.cluster;
    let served = async |crd: &Arc<DesiredObject>| {
        for kind in defined_by(&crd.object) {
            let is_served = async || {
                cluster.forget(&kind.group, &kind.version);
                Ok(cluster
                    .resource(&kind.group, &kind.version, &kind.kind)
                    .await?
                    .is_some())
            };
            poll(&crd.object, "served", CRD_TIMEOUT, is_served).await?;
        }
        Result::<()>::Ok(())
    };
    try_join_all(objects.iter().filter(|it| it.id().is_crd()).map(served)).await?;
    Ok(())
}

/// Waits until a hook's Job or Pod has succeeded. Any other kind is done once it exists.
pub async fn until_finished(
    target: &DeployTarget,
    objects: &[Arc<DesiredObject>],
    timeout: Duration,
) -> Result<()> {
    until_served(target, objects).await?;
    if target.options.has_no_nodes {
        return Ok(());
    }
    let jobs = objects.iter().filter(|it| it.id().is("batch", "Job"));
    until_rolled_out(target, jobs, timeout).await?;
    for pod in objects.iter().filter(|it| it.id().is("", "Pod")) {
        let has_ended = async || match live(target, pod).await?["status"]["phase"].as_str() {
            Some("Failed") => {
                // The status check explains a failed pod, with the end of its log.
                until_rolled_out(target, [pod], Duration::from_secs(5)).await?;
                Err(pod.object.error("it failed").with_code(Code::Rollout))
            }
            phase => Ok(matches!(phase, Some("Succeeded") | None)),
        };
        poll(&pod.object, "finished", timeout, has_ended).await?;
    }
    Ok(())
}

/// What `wait: true` or `--wait` waits for.
pub async fn until_ready(
    target: &DeployTarget,
    objects: &[Arc<DesiredObject>],
    revision: &Revision,
    options: &UpgradeOptions,
) -> Result<()> {
    if target.options.has_no_nodes {
        return Ok(());
    }
    let awaited = objects
        .iter()
        .filter(|it| is_awaited(it.id(), revision, options));
    let provisioned = async |desired: &Arc<DesiredObject>| {
        let is_bound = async || Ok(live(target, desired).await?["status"]["phase"] == "Bound");
        let has_address = async || {
            Ok(live(target, desired).await?["status"]["loadBalancer"]["ingress"].is_array())
        };
        let spec = &desired.object.body["spec"];
        // Only Helm 3 waits for a load balancer.
        let needs_address = spec["type"] == "LoadBalancer"
            && spec["externalIPs"].is_null()
            && !revision.is_server_side();
        if desired.id().is("", "PersistentVolumeClaim") {
            poll(&desired.object, "bound", options.timeout, is_bound).await
        } else if desired.id().is("", "Service") && needs_address {
            poll(
                &desired.object,
                "given an address",
                options.timeout,
                has_address,
            )
            .await
        } else {
            Ok(())
        }
    };
    tokio::try_join!(
        biased;
        until_rolled_out(target, awaited, options.timeout),
        try_join_all(objects.iter().map(provisioned)),
    )?;
    Ok(())
}

/// Helm waits for Jobs only on request, and only Helm 4 for custom resources.
pub fn is_awaited(id: &ObjectId, revision: &Revision, options: &UpgradeOptions) -> bool {
    match id.is("batch", "Job") {
        true => options.wait_for_jobs,
        false => id.is_built_in() || revision.is_server_side(),
    }
}

async fn until_rolled_out<'a>(
    target: &DeployTarget,
    objects: impl IntoIterator<Item = &'a Arc<DesiredObject>>,
    timeout: Duration,
) -> Result<()> {
    let options = Arc::new(status::Options {
        deadline: timeout,
        // Helm lets pods fail until its timeout, and charts rely on that while they start in any order.
        tolerate_failures: true,
        fail_fast: true,
        selectors: status::Selectors::default(),
        is_local: false,
    });
    let mut rollouts = status::RolloutWatcher::new(&target.cluster, &target.reporter);
    let mut watched = 0;
    for desired in objects {
        watched += usize::from(rollouts.watch(desired.object.clone(), options.clone()));
    }
    for _ in 0..watched {
        rollouts.next().await.1?;
    }
    Ok(())
}

/// Null if the object is gone.
async fn live(target: &DeployTarget, desired: &DesiredObject) -> Result<Value> {
    let id = desired.id();
    let found = (target.cluster).get(&desired.resource, &id.namespace, &id.name, Detail::Whole);
    Ok(found.await?.unwrap_or_default())
}

async fn poll(
    object: &Object,
    state: &str,
    timeout: Duration,
    is_so: impl AsyncFn() -> Result<bool>,
) -> Result<()> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(20));
    while !is_so().await? {
        if started.elapsed() > timeout {
            let error = object.error(format!("not {state} after {} s", timeout.as_secs()));
            return Err(error.with_code(Code::Rollout));
        }
        sleep(pause).await;
        pause = (pause * 3 / 2).min(LONGEST_PAUSE);
    }
    Ok(())
}

pub async fn until_cancelled<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let ended = cancel.run_until_cancelled(work).await;
    ended.unwrap_or_else(|| Err(Error::cancelled()))
}
