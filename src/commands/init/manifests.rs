//! Settles what to deploy: by flags, by a search, or by a question.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use super::{Init, ask};
use crate::error::{Error, Result};
use crate::init::{self, Candidate, Choice, Found, Purpose, Reach, Reason, State, Survey, paths};

/// How many alternatives a question offers.
const MAX_CHOICES: usize = 9;

#[derive(Default)]
pub struct Deployed {
    /// Each with the reason for it.
    pub chosen: Vec<(Candidate, String)>,
    pub passed_over: Vec<(String, Reason)>,
    /// Faults in what might have been chosen.
    pub warnings: Vec<Error>,
}

impl Deployed {
    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.chosen.iter().map(|(candidate, _)| candidate)
    }

    fn add(&mut self, choice: Choice) {
        let first = choice.chosen.first().map(|(it, _)| it.purpose);
        for (it, reason) in choice.passed_over {
            let was_in_the_running = Some(it.purpose) < first || reason == Reason::Broken;
            match it.state {
                State::Broken(error) => {
                    let warning = error.note(format!("so {} is passed over", it.path));
                    self.warnings.extend(was_in_the_running.then_some(warning));
                    self.passed_over.push((it.path, Reason::Broken));
                }
                _ => self.passed_over.push((it.path, reason)),
            }
        }
        for (it, why) in choice.chosen {
            if !self.candidates().any(|known| known.path == it.path) {
                self.chosen.push((it, why));
            }
        }
    }
}

impl Init<'_> {
    /// Nothing is chosen where there are no manifests, or where it is better to write some.
    pub(super) async fn choose_manifests(&self) -> Result<Deployed> {
        let mut deployed = Deployed::default();
        if !self.args.names_manifests() {
            let survey = self.search().await?;
            deployed.passed_over = survey.passed_over;
            deployed.add(self.choose_among(survey.candidates).await?);
            return Ok(deployed);
        }
        for path in &self.args.from {
            self.add_named(&paths::tidy(path), &mut deployed).await?;
        }
        let entries = Survey::of_entries(&self.args.kubernetes_manifest).await;
        (deployed.chosen).extend(entries.into_iter().map(|it| (it, "you named it".into())));
        Ok(deployed)
    }

    /// Looks further only while there is nothing better to go on.
    async fn search(&self) -> Result<Survey> {
        let mut survey = Survey::of(&self.found).await?;
        let has_compose = !self.compose_files.is_empty();
        let has_source = has_compose || self.has_own_dockerfile || !self.args.artifact.is_empty();
        let is_enough = |it: &Candidate| {
            let has_settings = it.objects.iter().any(|object| object.id.is_built_in());
            !has_source
                || !it.workloads.is_empty()
                || !it.is_plain()
                || has_settings && !has_compose
        };
        if self.args.default_kustomization.is_some() || survey.candidates.iter().any(is_enough) {
            survey.pass_over_samples(&self.samples);
            return Ok(survey);
        }
        let idle = survey.candidates.drain(..);
        (survey.passed_over).extend(idle.map(|it| (it.path, Reason::Unrelated)));
        if !has_compose {
            let samples = Survey::of(&self.samples).await?.candidates;
            let is_built = |image: &str| self.dockerfiles.has_one_for(image);
            let runs_own = |it: &Candidate| it.replaceable_images().into_iter().any(is_built);
            if !has_source || samples.iter().any(runs_own) {
                survey.candidates = samples;
            }
        }
        if survey.candidates.is_empty() {
            survey.pass_over_samples(&self.samples);
        }
        if survey.candidates.is_empty() && !has_source {
            let everything = Found::below(".", Reach::Everything).await?;
            survey.candidates = Survey::of(&everything).await?.candidates;
        }
        Ok(survey)
    }

    async fn choose_among(&self, mut candidates: Vec<Candidate>) -> Result<Choice> {
        if let Some(name) = &self.args.default_kustomization {
            let named = self.named_kustomizations(name, &mut candidates).await?;
            let is_other = |it: &mut Candidate| it.is_kustomization() && !named.contains(&it.path);
            let others: Vec<_> = candidates.extract_if(.., is_other).collect();
            let mut choice = self.choose(candidates, &|it| named.contains(&it.path));
            for it in others {
                let is_base = (choice.chosen.iter()).any(|(by, _)| by.includes.contains(&it.path));
                let reason = if is_base {
                    Reason::Included
                } else {
                    Reason::OtherEnvironment
                };
                choice.passed_over.push((it, reason));
            }
            return Ok(choice);
        }
        let choice = self.choose(candidates, &|_| false);
        let Some((first, _)) = choice.chosen.first() else {
            return Ok(choice);
        };
        let copies = choice.passed_over.iter().filter(|(it, reason)| {
            *reason == Reason::Copy
                && !it.is_broken()
                && !it.workloads.is_empty()
                && it.repeats(first)
        });
        let all = [first].into_iter().chain(copies.map(|(it, _)| it));
        let all: Vec<_> = all.take(MAX_CHOICES).map(|it| it.path.clone()).collect();
        if !self.can_ask
            || self.args.skip_deploy
            || all.len() == 1
            || first.purpose < Purpose::Unnamed
        {
            return Ok(choice);
        }
        let question = "These are forms of the same thing. Which should be deployed?";
        let named = &all[ask::one_of(question, &all, 0).await?];
        let chosen = choice.chosen.into_iter().map(|(it, _)| it);
        let candidates = chosen.chain(choice.passed_over.into_iter().map(|(it, _)| it));
        Ok(self.choose(candidates.collect(), &|it| it.path == *named))
    }

    /// `staging` names that overlay of each service. One that the search left out is added.
    async fn named_kustomizations(
        &self,
        name: &str,
        candidates: &mut Vec<Candidate>,
    ) -> Result<Vec<String>> {
        let name = paths::tidy(name);
        let ending_so = |found: &Found| {
            let all = found.kustomizations.keys();
            let all: Vec<_> = all
                .filter(|it| Path::new(it).ends_with(&name))
                .cloned()
                .collect();
            (!all.is_empty()).then_some(all)
        };
        let named = match Path::new(&name).is_dir() && self.found.kustomizations.contains_key(&name)
        {
            true => None,
            false => ending_so(&self.found).or_else(|| ending_so(&self.samples)),
        };
        let named = named.unwrap_or_else(|| vec![name.clone()]);
        for folder in &named {
            if candidates
                .iter()
                .any(|it| it.is_kustomization() && it.path == *folder)
            {
                continue;
            }
            let found = Found::below(folder, Reach::Ignored).await?;
            let missing = || {
                Error::new(format!("there is no kustomization `{name}`"))
                    .suggest(&name, self.found.kustomizations.keys())
            };
            let own = Survey::of_folder(folder, &found).await;
            candidates.push(
                own.filter(Candidate::is_kustomization)
                    .ok_or_else(missing)?,
            );
        }
        Ok(named)
    }

    async fn add_named(&self, path: &str, deployed: &mut Deployed) -> Result<()> {
        let path = match paths::last(path) {
            "Chart.yaml" | "kustomization.yaml" | "kustomization.yml" => paths::parent(path),
            _ => path,
        };
        let mut found = Found::below(path, Reach::Ignored).await?;
        let is_file = Path::new(path).is_file();
        let own = match is_file {
            true => Survey::of_entries(&[path.to_owned()]).await.pop(),
            false => Survey::of_folder(path, &found).await,
        };
        if let Some(candidate) = own {
            deployed.add(self.choose(vec![candidate], &|_| true));
            return Ok(());
        }
        let samples = found.take_samples(path);
        let mut survey = Survey::of(&found).await?;
        match survey.candidates.is_empty() {
            true => survey.candidates = Survey::of(&samples).await?.candidates,
            false => survey.pass_over_samples(&samples),
        }
        if survey.candidates.is_empty() {
            let known = self.found.kustomizations.keys().chain(&self.found.charts);
            let error = match Path::new(path).exists() {
                true => super::nothing_to_deploy(path, &survey.passed_over),
                false => Error::new(format!("there is no {path}")).suggest(path, known),
            };
            return Err(self.stop(super::NO_MANIFEST, error));
        }
        deployed.passed_over.extend(survey.passed_over);
        deployed.add(self.choose(survey.candidates, &|it| it.path == path));
        Ok(())
    }

    fn choose(&self, candidates: Vec<Candidate>, is_named: &dyn Fn(&Candidate) -> bool) -> Choice {
        // Overlays repeat their images, and each look-up goes through every Dockerfile.
        let known = RefCell::new(HashMap::new());
        let is_built = |image: &str| {
            let mut known = known.borrow_mut();
            let entry = known.entry(image.to_owned());
            *entry.or_insert_with(|| self.dockerfiles.has_one_for(image))
        };
        init::choose(candidates, is_named, &is_built)
    }
}
