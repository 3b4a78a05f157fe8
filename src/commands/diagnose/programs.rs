//! How to install the programs that devloop runs.

use crate::error::{Code, Error, Result};
use crate::event::Check;

/// A program, its name in Homebrew, and the page that has the other ways.
#[rustfmt::skip]
const SOURCES: [(&str, &str, &str); 10] = [
    ("docker", "--cask docker-desktop", "https://docs.docker.com/get-started/get-docker/"),
    ("helm", "helm", "https://helm.sh/docs/intro/install/"),
    ("kind", "kind", "https://kind.sigs.k8s.io/docs/user/quick-start/"),
    ("k3d", "k3d", "https://k3d.io/"),
    ("minikube", "minikube", "https://minikube.sigs.k8s.io/docs/start/"),
    ("ko", "ko", "https://ko.build/install/"),
    ("pack", "buildpacks/tap/pack", "https://buildpacks.io/"),
    ("bazel", "bazelisk", "https://bazel.build/install"),
    ("mvn", "maven", "https://maven.apache.org/install.html"),
    ("gradle", "gradle", "https://gradle.org/install/"),
];

/// The check of a program, which says how to install it if that is the cure.
pub fn checked(name: &'static str, program: &str, outcome: Result<String>) -> Check {
    let is_missing = |error: &Error| error.code() == Code::ProgramMissing;
    let source = SOURCES.iter().find(|(known, ..)| *known == program);
    let source = source.filter(|_| outcome.as_ref().is_err_and(is_missing));
    let mut check = Check::of(name, outcome);
    if let Some((_, formula, page)) = source {
        check.hint = Some(match (program, std::env::consts::OS) {
            ("docker", "linux") => format!("run `sudo apt-get install docker.io`, or see {page}"),
            (_, "windows") => format!("see {page}"),
            _ => format!("run `brew install {formula}`, or see {page}"),
        });
    }
    check
}
