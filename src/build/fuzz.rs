//! Seeded mutations of sample texts, for the tests of the parsers here. `FUZZ_CASES` sets how many.

pub fn mutations(samples: &[&str], check: impl Fn(&str)) {
    let cases = std::env::var("FUZZ_CASES").map_or(2000, |count| count.parse().unwrap());
    let alphabet: Vec<char> = samples
        .concat()
        .chars()
        .chain("\\\"'${}[]<>*/!#\n\r\t\0é".chars())
        .collect();
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..cases {
        let mut text: Vec<char> = random.choice(samples).unwrap().chars().collect();
        for _ in 0..random.usize(1..6) {
            let start = random.usize(..=text.len());
            let end = random.usize(start..=text.len().min(start + 8));
            let replacement = match random.u8(..3) {
                0 => Vec::new(),
                1 => text[start..end].repeat(3),
                _ => vec![*random.choice(&alphabet).unwrap()],
            };
            text.splice(start..end, replacement);
        }
        check(&String::from_iter(text));
    }
}
