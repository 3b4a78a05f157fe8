//! Settings for Cloud Build and kaniko. They load, so that the same Dockerfiles build locally.

use super::*;

sections! {
    /// Skaffold's settings for Cloud Build. None has any effect in devloop.
    struct CloudBuild {
        project_id: String,
        disk_size_gb: u64,
        machine_type: String,
        timeout: String,
        logging: String,
        log_streaming_option: String,
        docker_image: String,
        kaniko_image: String,
        maven_image: String,
        gradle_image: String,
        pack_image: String,
        ko_image: String,
        bucket: String,
        concurrency: usize,
        worker_pool: String,
        region: String,
        platform_emulator_install_step: Option<Raw>,
        service_account: String,
    }

    /// Skaffold's settings for builds in the cluster. None has any effect in devloop.
    struct ClusterBuild {
        #[serde(rename = "HTTP_PROXY")]
        http_proxy: String,
        #[serde(rename = "HTTPS_PROXY")]
        https_proxy: String,
        pull_secret_path: String,
        pull_secret_name: String,
        pull_secret_mount_path: String,
        namespace: String,
        timeout: String,
        docker_config: Option<ClusterDockerConfig>,
        service_account: String,
        tolerations: Vec<Raw>,
        node_selector: IndexMap<String, String>,
        annotations: IndexMap<String, String>,
        labels: IndexMap<String, String>,
        run_as_user: Option<i64>,
        resources: Option<ClusterResources>,
        concurrency: usize,
        volumes: Vec<Raw>,
        random_pull_secret: bool,
        random_docker_config_secret: bool,
    }

    /// Registry credentials for a kaniko pod. No effect in devloop.
    struct ClusterDockerConfig {
        path: String,
        secret_name: String,
    }

    /// What a kaniko pod may use. No effect in devloop.
    struct ClusterResources {
        requests: IndexMap<String, String>,
        limits: IndexMap<String, String>,
    }

    /// A Dockerfile meant for kaniko. Only the described fields have an effect in devloop.
    struct KanikoBuild {
        /// Relative to the context. Default: `Dockerfile`.
        dockerfile: Text,
        /// The stage to build.
        target: Option<String>,
        /// Values for `ARG`, as templates.
        build_args: BuildArgs,
        /// Image labels, as templates.
        label: BuildArgs,
        /// A folder within the context to use as the context.
        context_sub_path: Option<Text>,
        cleanup: bool,
        insecure: bool,
        insecure_pull: bool,
        force: bool,
        log_timestamp: bool,
        reproducible: bool,
        single_snapshot: bool,
        #[serde(rename = "skipTLS")]
        skip_tls: bool,
        #[serde(rename = "skipTLSVerifyPull")]
        skip_tls_verify_pull: bool,
        skip_unused_stages: bool,
        use_new_run: bool,
        whitelist_var_run: bool,
        init_image: String,
        image: String,
        image_pull_secret: String,
        destination: Vec<String>,
        digest_file: String,
        #[serde(rename = "imageFSExtractRetry")]
        image_fs_extract_retry: String,
        image_name_with_digest_file: String,
        log_format: String,
        oci_layout_path: String,
        registry_mirror: String,
        snapshot_mode: String,
        push_retry: String,
        tar_path: String,
        verbosity: String,
        insecure_registry: Vec<String>,
        #[serde(rename = "skipTLSVerifyRegistry")]
        skip_tls_verify_registry: Vec<String>,
        env: Vec<Raw>,
        cache: Option<KanikoCache>,
        registry_certificate: BuildArgs,
        volume_mounts: Vec<Raw>,
        ignore_paths: Vec<String>,
        copy_max_retries: Option<u32>,
        copy_timeout: String,
        build_context_compression_level: Option<i32>,
    }

    /// kaniko's layer cache. No effect in devloop.
    struct KanikoCache {
        repo: String,
        host_path: String,
        ttl: String,
        cache_copy_layers: bool,
        cache_run_layers: Option<bool>,
    }
}
