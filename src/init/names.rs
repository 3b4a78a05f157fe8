//! What the customary names of folders and files say about their contents.

use super::paths;

const DEPLOYMENT: &str = "k8s kube kubernetes manifest manifests deploy deployment deployments \
    kustomize overlay overlays base bases chart charts helm infra infrastructure ops specs \
    specifications yaml";
const SAMPLES: &str = "test tests testdata testing fixture fixtures e2e integration example \
    examples sample samples doc docs tutorial tutorials training extras contrib hack benchmarks \
    third thirdparty archive archived deprecated old backup";
/// These only complete another word, as in `third_party` and `test-data`.
const FILLERS: &str = "party data";
const ADD_ONS: &str = "addon addons monitoring observability logging alerting tracing prometheus \
    grafana jaeger fluentd otel istio linkerd autoscaling loadtest argocd flux tekton olm";
const TEMPLATE_ENDINGS: &str = "example sample template tmpl tpl dist";

/// What a set of manifests is meant for. The earlier, the better it suits a dev loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Purpose {
    Development,
    /// As in Kubebuilder's `config/default`.
    Default,
    Unnamed,
    Staging,
    Production,
    /// Put together from other files, to be installed in one go.
    Bundle,
}

impl Purpose {
    /// A name that has words for several purposes gets the one furthest from development.
    pub fn of(name: &str) -> Option<Self> {
        let name = name.to_lowercase().replace("all-in-one", "bundle");
        let of_word = |word: &String| match word.as_str() {
            "dev" | "devel" | "develop" | "development" | "local" | "localhost" | "minikube"
            | "kind" | "k3d" => Some(Self::Development),
            "default" => Some(Self::Default),
            "stage" | "staging" | "stg" | "qa" | "uat" | "ci" | "test" | "preprod" | "canary" => {
                Some(Self::Staging)
            }
            "prod" | "prd" | "production" => Some(Self::Production),
            "release" | "releases" | "dist" | "rendered" | "generated" | "bundle" | "complete"
            | "install" => Some(Self::Bundle),
            _ => None,
        };
        words(&name).iter().filter_map(of_word).max()
    }
}

/// The runs of letters and digits, in lower case.
pub fn words(text: &str) -> Vec<String> {
    let runs = text.split(|c: char| !c.is_alphanumeric());
    let runs = runs.filter(|run| !run.is_empty());
    runs.map(str::to_lowercase).collect()
}

/// `list` has spaces between its words.
pub fn is_in(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|it| it == word)
}

/// Whether the folder is called something like `k8s`, `deploy` or `helm-charts`.
pub fn is_for_deployment(folder_name: &str) -> bool {
    let words = words(folder_name);
    !words.is_empty() && words.iter().all(|word| is_in(DEPLOYMENT, word))
}

fn is_for_samples(folder_name: &str) -> bool {
    let words = words(folder_name);
    let fits = |word: &String| {
        [SAMPLES, DEPLOYMENT, FILLERS]
            .iter()
            .any(|it| is_in(it, word))
    };
    // Alone, `integration` is as likely to be a service.
    words != ["integration"] && words.iter().any(|it| is_in(SAMPLES, it)) && words.iter().all(fits)
}

/// The highest folder of tests, examples or documents that `folder` is in.
pub fn samples_folder(folder: &str) -> Option<&str> {
    let above = paths::upwards(folder);
    above.filter(|it| is_for_samples(paths::last(it))).last()
}

/// The one example that `folder` belongs to, such as `examples/hello` for `examples/hello/k8s`.
pub fn sample(folder: &str) -> Option<&str> {
    let all = samples_folder(folder)?;
    let own = paths::upwards(folder).find(|it| paths::parent(it) == all);
    own.filter(|it| !is_for_deployment(paths::last(it)))
        .or(Some(all))
}

pub fn is_add_on(word: &str) -> bool {
    is_in(ADD_ONS, word)
}

/// Such as `secret.example.yaml`, which people copy and fill in.
pub fn is_template(file: &str) -> bool {
    let name = paths::last(file).to_lowercase();
    name.split('.')
        .skip(1)
        .any(|it| is_in(TEMPLATE_ENDINGS, it))
}

/// Converts a name to a DNS label that is short enough for a Helm release. It may be empty.
pub fn label(name: &str) -> String {
    let name = name
        .to_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name = name.trim_matches('-');
    name[..name.len().min(53)].trim_matches('-').to_owned()
}
