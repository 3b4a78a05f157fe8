//! What to do in place of each Compose key that is not carried over.

use crate::error::nearest;

/// A key stands for all below it, and a `*` for any one key. The first match counts.
#[rustfmt::skip]
const ADVICE: [(&str, &str); 31] = [
    ("labels label_file annotations deploy.labels", "add them to the pod's `metadata`; a proxy that reads labels, such as Traefik, needs an Ingress"),
    ("logging attach", "the node keeps the logs, and `dev` shows them"),
    ("init", "if the program leaves zombie processes, add an init such as tini to the image"),
    ("platform build.platforms", "images are built for the cluster's nodes; to choose, set the artifact's `platforms`"),
    ("network_mode", "use Services to reach other pods, `hostNetwork` for the node's network, or one pod for containers that share theirs"),
    ("networks.*", "a pod's address changes; use the service's name"),
    ("dns dns_opt dns_search domainname", "set the pod's `dnsConfig`"),
    ("external_links", "add a Service of type ExternalName"),
    ("mac_address", "the cluster's network chooses it"),
    ("pid ipc uts userns_mode cgroup cgroup_parent", "see the pod's `hostPID`, `hostIPC`, `hostUsers` and `shareProcessNamespace`"),
    ("sysctls security_opt credential_spec", "set it in the pod's `securityContext`"),
    ("ulimits oom_kill_disable oom_score_adj pids_limit blkio_config storage_opt deploy.resources.limits.pids", "the node's container runtime sets this for all pods"),
    ("cpu_count cpu_percent cpu_shares cpu_quota cpu_period cpu_rt_period cpu_rt_runtime cpuset mem_swappiness memswap_limit", "use the container's `resources`"),
    ("devices device_cgroup_rules gpus deploy.resources.reservations", "ask a device plugin for it under `resources.limits`, such as nvidia.com/gpu"),
    ("runtime isolation", "set the pod's `runtimeClassName`"),
    ("stop_signal", "put STOPSIGNAL in the Dockerfile"),
    ("post_start pre_stop", "set the container's `lifecycle`"),
    ("volumes_from", "mount the same claims in both services"),
    ("use_api_socket provider models", "this is a feature of Docker; run what it provides as a service"),
    ("pull_refresh_after", "set the container's `imagePullPolicy`"),
    ("depends_on.*.restart", "a service is restarted only when it changes itself"),
    ("deploy.placement deploy.mode", "use a `nodeSelector`, `affinity` or a DaemonSet"),
    ("deploy", "see the Deployment's `strategy`, and the Service"),
    ("build.additional_contexts", "use the artifact's `requires`, or --build-context in `docker.cliFlags`"),
    ("build.tags", "set `build.tagPolicy`"),
    ("build", "pass the flag in the artifact's `docker.cliFlags`"),
    ("develop.watch.ignore develop.watch.include", "list the files to ignore in .dockerignore, or narrow the artifact's `sync` rules"),
    ("develop", "see the artifact's `sync`"),
    ("volumes.*.external", "its claim starts empty; copy the data in with `kubectl cp`, or name a claim that exists"),
    ("volumes", "set the claim's `storageClassName`, or edit the pod's volume"),
    ("secrets configs", "files belong to root and all may read them; set `defaultMode` and the pod's `fsGroup`"),
];

/// Keys that are carried over, for a misspelt one to be matched with.
const READ: &str = "build cap_add cap_drop command configs container_name depends_on deploy develop \
    entrypoint env_file environment expose extends extra_hosts healthcheck hostname image include links \
    networks ports profiles restart secrets services tmpfs user volumes working_dir";

pub fn advice(path: &str) -> String {
    let covers = |key: &str| {
        let mut names = path.split('.');
        key.split('.').all(|wanted| {
            names
                .next()
                .is_some_and(|name| wanted == "*" || wanted == name)
        })
    };
    if let Some((_, advice)) = ADVICE.iter().find(|(keys, _)| keys.split(' ').any(covers)) {
        return (*advice).to_owned();
    }
    match nearest(path, READ.split(' ').filter(|_| !path.contains('.'))) {
        Some(key) => format!("did you mean `{key}`?"),
        None => "devloop does not know this key; check its spelling and indentation".to_owned(),
    }
}
