//! Tests of `decide` and the state, which need no cluster and no clock.

mod histories;
mod rules;

use super::action::{ArtifactOutline, ProjectOutline};
use crate::build::Outline;

fn artifact(name: &str) -> ArtifactOutline {
    ArtifactOutline {
        build: Outline {
            name: name.into(),
            ..Outline::default()
        },
        ..ArtifactOutline::default()
    }
}

fn project(artifacts: impl Into<Vec<ArtifactOutline>>) -> ProjectOutline {
    ProjectOutline {
        modules: 1,
        artifacts: artifacts.into(),
    }
}
