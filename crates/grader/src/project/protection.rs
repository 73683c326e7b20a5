//! Rates the protection level of each target test in the blinded run.

use tranchelock_archive::File;
use tranchelock_blinding::{Level, Rating};
use tranchelock_syntax::{contains_phrase, paths::split_id};

use super::{
    blinded::BlindedRun,
    changes::Changes,
    environment::Role,
    pipeline::{PrivateTests, Project},
    report::get_group,
};
use crate::{check::Protection, runners::Abort};

/// The maximum size of the public text that is searched for expected values.
const MAX_PUBLIC_TEXT_BYTES: usize = 32 << 20;

impl Project<'_> {
    pub(super) fn rate_targets<'a>(
        &self,
        private: &PrivateTests,
        targets: &[String],
        starting_code: &Changes,
        public_files: impl Iterator<Item = File<'a>>,
    ) -> Result<Protection, Abort> {
        let adapter = self.environment.adapter;
        let (mut protection, mut workspace) = (Protection::default(), self.take_workspace(Role::Judge)?);
        let ratings = BlindedRun::prepare(self, private, &mut workspace)?
            .rate_tests(&join_public_text(public_files), starting_code)?;
        for id in targets {
            let (unit, name) = get_group(adapter, id);
            let rating = match name.strip_prefix('*') {
                _ if let Some(rating) = ratings.get(id) => rating.clone(),
                Some(pattern) => {
                    let is_match = |(other_unit, other): (&str, &str)| {
                        other_unit == unit && (pattern.is_empty() || contains_phrase(other, pattern))
                    };
                    let matches = ratings.iter().filter(|(other, _)| is_match(split_id(other)));
                    matches.fold(Rating::default(), |merged, (_, rating)| merged.merge(rating, Level::max))
                }
                None => ratings.get(&format!("{unit}::{name}")).cloned().unwrap_or_default(),
            };
            protection.add_test(id, rating);
        }
        Ok(protection)
    }
}

fn join_public_text<'a>(files: impl Iterator<Item = File<'a>>) -> String {
    let mut joined = String::new();
    for text in files.filter_map(|file| str::from_utf8(file.data).ok()) {
        if joined.len() + text.len() < MAX_PUBLIC_TEXT_BYTES {
            joined.extend([text, "\n"]);
        }
    }
    joined
}
