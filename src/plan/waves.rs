//! Groups objects into waves. A wave is sent at once, and starts when the one before has ended.
//!
//! Each wave costs a round trip, so an object waits only for earlier-declared ones that it could
//! depend on. The outcome is that of sending them one by one.

use std::collections::{BTreeMap, HashMap};

use super::rank::{Rank, token_account};
use crate::config::model::ApplyMode;
use crate::manifest::Object;

/// Indexes into `objects`, in declared order within each wave.
pub fn waves(objects: &[&Object], mode: ApplyMode) -> Vec<Vec<usize>> {
    if mode == ApplyMode::Sequential {
        return (0..objects.len()).map(|index| vec![index]).collect();
    }
    let mut numbering = Numbering::default();
    let mut numbers: Vec<_> = objects
        .iter()
        .map(|object| numbering.next(object))
        .collect();
    hold_tokens_back(objects, &mut numbers);
    let mut waves: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (index, number) in numbers.into_iter().enumerate() {
        waves.entry(number).or_default().push(index);
    }
    waves.into_values().collect()
}

/// The last wave used so far by each thing that a later object may have to wait for.
#[derive(Default)]
struct Numbering<'a> {
    /// Custom kinds rank among themselves by first appearance.
    by_rank: BTreeMap<(Rank, usize), usize>,
    custom_kinds: HashMap<(&'a str, &'a str), usize>,
    gate: usize,
    earlier_entries: usize,
    overall: usize,
    entry: usize,
}

impl<'a> Numbering<'a> {
    fn next(&mut self, object: &'a Object) -> usize {
        if object.entry != self.entry {
            (self.entry, self.earlier_entries) = (object.entry, self.overall);
        }
        let rank = Rank::of(&object.id);
        if rank == Rank::Prerequisite {
            return 0;
        }
        let key = (
            rank,
            if rank == Rank::Custom {
                self.custom_place(object)
            } else {
                0
            },
        );
        let lower_ranks = self
            .by_rank
            .range(..key)
            .map(|(_, wave)| *wave)
            .max()
            .unwrap_or(0);
        let wave = 1 + match rank {
            Rank::Gate => self.overall,
            Rank::Identity | Rank::Support => lower_ranks.max(self.gate),
            _ => lower_ranks.max(self.gate).max(self.earlier_entries),
        };
        if rank == Rank::Gate {
            self.gate = wave;
        }
        self.by_rank.insert(key, wave);
        self.overall = self.overall.max(wave);
        wave
    }

    fn custom_place(&mut self, object: &'a Object) -> usize {
        let next = self.custom_kinds.len();
        *self
            .custom_kinds
            .entry((&object.id.group, &object.id.kind))
            .or_insert(next)
    }
}

/// A token Secret that arrives before its account is accepted, then silently deleted.
fn hold_tokens_back(objects: &[&Object], numbers: &mut [usize]) {
    let accounts = objects
        .iter()
        .zip(&*numbers)
        .filter(|(object, _)| object.id.is("", "ServiceAccount"));
    let accounts: HashMap<_, _> = accounts.map(|(object, wave)| (&object.id, *wave)).collect();
    for (object, wave) in objects.iter().zip(numbers) {
        if let Some(account) =
            token_account(object).and_then(|account| accounts.get(&account).copied())
        {
            *wave = (*wave).max(account + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::location::Location;

    const KINDS: [(&str, &str); 12] = [
        ("v1", "Namespace"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        ("v1", "ServiceAccount"),
        ("v1", "ConfigMap"),
        ("v1", "Service"),
        ("v1", "LimitRange"),
        ("v1", "Pod"),
        ("apps/v1", "Deployment"),
        ("networking.k8s.io/v1", "Ingress"),
        (
            "admissionregistration.k8s.io/v1",
            "MutatingWebhookConfiguration",
        ),
        ("bus.example.com/v1", "Queue"),
        ("bus.example.com/v1", "Namespace"),
    ];

    fn object((api_version, kind): (&str, &str), entry: usize) -> Object {
        let body = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        Object {
            entry,
            ..Object::new(body, &Location::default()).unwrap()
        }
    }

    fn batch(objects: &[Object]) -> Vec<Vec<usize>> {
        waves(&objects.iter().collect::<Vec<_>>(), ApplyMode::Batch)
    }

    /// Entries are split by `|` going in, and waves coming out.
    fn planned(declared: &str) -> String {
        let known = |kind| *KINDS.iter().find(|(_, known)| *known == kind).unwrap();
        let entries = declared.split('|').enumerate();
        let objects: Vec<_> = entries
            .flat_map(|(entry, kinds)| {
                kinds
                    .split_whitespace()
                    .map(move |kind| object(known(kind), entry))
            })
            .collect();
        let kinds = |wave: Vec<usize>| {
            wave.iter()
                .map(|index| &*objects[*index].id.kind)
                .collect::<Vec<_>>()
                .join(" ")
        };
        batch(&objects)
            .into_iter()
            .map(kinds)
            .collect::<Vec<_>>()
            .join(" | ")
    }

    #[test]
    fn objects_wait_only_for_what_they_could_depend_on() {
        let cases = [
            (
                "Queue Pod CustomResourceDefinition Namespace",
                "CustomResourceDefinition Namespace | Queue | Pod",
            ),
            (
                "ServiceAccount ConfigMap Pod ServiceAccount ConfigMap Pod",
                "ServiceAccount ServiceAccount | ConfigMap ConfigMap | Pod Pod",
            ),
            (
                "Ingress Deployment ConfigMap",
                "Ingress Deployment ConfigMap",
            ),
            (
                "Deployment | Ingress | Ingress ConfigMap",
                "Deployment ConfigMap | Ingress | Ingress",
            ),
            (
                "Pod LimitRange ConfigMap Pod",
                "Pod | LimitRange | ConfigMap | Pod",
            ),
        ];
        for (declared, expected) in cases {
            assert_eq!(planned(declared), expected, "{declared}");
        }
    }

    #[test]
    fn a_token_secret_follows_its_account_even_if_declared_first() {
        let mut token = object(("v1", "Secret"), 0);
        token.body["type"] = json!("kubernetes.io/service-account-token");
        token.body["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": "a"});
        assert_eq!(
            batch(&[token, object(("v1", "ServiceAccount"), 0)]),
            [[1], [0]]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_plan_is_complete_hoists_and_keeps_declared_order(
            picks in prop::collection::vec((prop::sample::select(&KINDS[..]), prop::bool::weighted(0.2)), 0..40),
        ) {
            let mut entry = 0;
            let objects: Vec<_> = picks.into_iter().map(|(kind, new)| { entry += usize::from(new); object(kind, entry) }).collect();
            let plan = batch(&objects);
            let mut all = plan.concat();
            all.sort_unstable();
            prop_assert_eq!(all, (0..objects.len()).collect::<Vec<_>>());

            let wave = |index| plan.iter().position(|wave| wave.contains(&index));
            let rank = |index: usize| Rank::of(&objects[index].id);
            for (first, later) in (0..objects.len()).flat_map(|later| (0..later).map(move |first| (first, later))) {
                if rank(later) == Rank::Prerequisite && rank(first) != Rank::Prerequisite {
                    prop_assert!(wave(later) < wave(first));
                }
                let must_wait = crate::plan::holds::could_depend_on(&objects[later], &objects[first]);
                prop_assert!(!must_wait || wave(first) < wave(later), "{} then {}", first, later);
            }
        }
    }
}
