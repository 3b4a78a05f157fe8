//! Seeded mutation of sample texts, for the tests of parsers.

/// How many cases to try: `FUZZ_CASES`, else `quick`.
pub fn cases(quick: usize) -> usize {
    std::env::var("FUZZ_CASES").map_or(quick, |count| count.parse().unwrap())
}

/// Copies of the samples with a few pieces cut, doubled or replaced by awkward characters.
pub fn mutations<'a>(samples: &'a [&str], quick: usize) -> impl Iterator<Item = String> + 'a {
    let awkward: Vec<char> = "\n\r\t \"'\\:-#&*!|>{}[]()$/=,.%~09é\u{feff}"
        .chars()
        .collect();
    let mut random = fastrand::Rng::with_seed(7);
    (0..cases(quick)).map(move |_| {
        let mut text: Vec<char> = samples[random.usize(..samples.len())].chars().collect();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=text.len());
            let end = text.len().min(start + random.usize(..8));
            let with = match random.usize(..3) {
                0 => Vec::new(),
                1 => text[start..end].repeat(2),
                _ => vec![awkward[random.usize(..awkward.len())]],
            };
            text.splice(start..end, with);
        }
        text.into_iter().collect()
    })
}
