//! The judge for JavaScript, Rust and Go. It executes no test code, so it needs no sandbox.

use std::collections::{BTreeMap, BTreeSet};

use tranchelock_blinding::{BlindedTests, Rating, Request};
use tranchelock_syntax::{Language, paths::split_id};

use super::{BlindedSuite, Failures, Files, Judge, get_output_directory};
use crate::{
    project::{
        Selection,
        layout::Layout,
        pipeline::{PrivateTests, Project},
        selection::list_units,
    },
    runners::Abort,
};

pub struct InterpretedJudge<'a> {
    tests: BlindedTests<'a>,
    private: &'a PrivateTests<'a>,
}

impl<'a> InterpretedJudge<'a> {
    pub fn start(
        project: &'a Project,
        private: &'a PrivateTests,
        layout: &'a Layout,
    ) -> (BlindedSuite, Box<dyn Judge + 'a>) {
        let (adapter, base) = (project.environment.adapter, &project.brief.base);
        let (language, mut units) = (adapter.get_conventions().language, list_units(adapter, private.tests));
        let unit_names: BTreeSet<_> = private.tests.required.iter().map(|id| split_id(id).0).collect();
        let find_unit = move |path: &str| adapter.find_unit(path, &unit_names);
        let is_kept = |path: &str| {
            layout.is_test(path) && !private.draft.get_config().removed_tests.iter().any(|removed| removed == path)
        };
        let public_tests = base.iter_files().filter(|file| is_kept(file.path));
        // Any other source file may be data that a test reads.
        let is_selected = |path: &&str| {
            layout.is_source(path)
                && units.contains_key(&find_unit(path))
                && (language != Language::Go || path.ends_with("_test.go"))
        };
        let paths = private
            .list_files()
            .chain(public_tests)
            .map(|file| file.path)
            .filter(is_selected)
            .map(String::from)
            .collect();
        let read_file = move |path: &str| {
            let data = private
                .draft
                .archive()
                .get_content(&format!("tests/{path}"))
                .or_else(|| base.get_content(path).filter(|_| is_kept(path)))?;
            Some(str::from_utf8(data).ok()?.to_owned())
        };
        let tests = BlindedTests::new(Request {
            language,
            paths,
            read_file: Box::new(read_file),
            find_unit: Box::new(find_unit),
            required: &private.tests.required,
            ignored: &private.tests.ignored,
            has_reference: private.reference.is_some(),
            output_directory: get_output_directory(),
        });
        for (unit, names) in units.iter_mut().filter_map(|(unit, names)| Some((unit, names.as_mut()?))) {
            *names = names.iter().filter_map(|name| tests.get_blinded_name(unit, name)).collect();
        }
        let suite = BlindedSuite {
            files: tests.files.clone(),
            selection: Selection::Units(units),
            candidates: String::new(),
            has_expectations: tests.has_expectations(),
        };
        (suite, Box::new(Self { tests, private }))
    }
}

impl Judge for InterpretedJudge<'_> {
    fn find_failures(&mut self, observations: &[u8]) -> Result<Failures, Abort> {
        Ok(self.tests.find_failures(&String::from_utf8_lossy(observations)))
    }

    fn create_forger_files(&mut self) -> Result<Files, Abort> {
        Ok(self.tests.render_forger_files())
    }

    fn rate_tests(&mut self, public_text: &str, observations: &[u8]) -> Result<BTreeMap<String, Rating>, Abort> {
        let unchanged = self.private.list_files().filter(|file| !self.tests.files.contains_key(file.path));
        let texts = unchanged.filter_map(|file| str::from_utf8(file.data).ok());
        let visible_text = texts.chain([public_text]).collect::<Vec<_>>().join("\n");
        Ok(self.tests.rate_tests(&visible_text, &String::from_utf8_lossy(observations)))
    }
}
