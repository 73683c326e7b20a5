//! Removes the expected values from JavaScript, Rust and Go tests, and judges what the blinded tests record.
//!
//! Each language's tests are lowered to one form. An interpreter runs that form without the work, and so finds the
//! constants that only assertions use. The blinded files have dummies for those, and record each assertion's other
//! operands. The same interpreter then replays the tests against the record. No test code runs in this process.

mod comparison;
mod facts;
mod interpreter;
mod ir;
mod languages;
mod levels;
mod observations;
mod operations;
mod render;
mod test_ids;
mod value;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use tranchelock_syntax::Language;

pub use crate::levels::{Level, Rating};
use crate::{
    comparison::Comparer,
    facts::{Fact, Facts},
    interpreter::{Instance, Interpreter},
    ir::{File, NodeId},
    levels::Visibility,
    observations::Observations,
    render::Renderer,
    test_ids::{TestIds, format_name},
};

const MAX_PASS_COUNT: usize = 200;
const MAX_TOTAL_STEP_COUNT: usize = 20_000_000;

/// Returns the text of a test-side file by its path in the project.
pub type ReadFile<'a> = dyn Fn(&str) -> Option<String> + 'a;

pub struct Request<'a> {
    pub language: Language,
    /// The source files to blind. The helpers that they import are added.
    pub paths: BTreeSet<String>,
    pub read_file: Box<ReadFile<'a>>,
    /// Returns the unit that runs the tests of a source file.
    pub find_unit: Box<dyn Fn(&str) -> String + 'a>,
    /// The ids, as `unit::name`, of the tests that must pass. A name that starts with `*` is a pattern.
    pub required: &'a [String],
    /// The ids of the tests that may fail.
    pub ignored: &'a [String],
    /// Whether the suite has a reference solution, whose blinded run identifies the tests that cannot be blinded.
    pub has_reference: bool,
    /// The directory in which the blinded tests write their records.
    pub output_directory: String,
}

pub struct BlindedTests<'a> {
    request: Request<'a>,
    sources: Vec<File>,
    facts: Facts,
    /// The nodes and data files whose text the work can read.
    visible_nodes: HashSet<NodeId>,
    blinded_text: String,
    /// The contents that replace or add to the test files.
    pub files: BTreeMap<String, String>,
    /// The blinded name of each test, keyed by unit and original name. `None` excludes the test from the blinded run.
    renamed_tests: HashMap<(String, String), Option<String>>,
}

impl<'a> BlindedTests<'a> {
    /// Tests that exceed the interpreter's limits of steps or depth stay as they are, and none of them is judged.
    pub fn new(request: Request<'a>) -> Self {
        let (sources, files) = languages::lower_files(&request);
        let mut blinded = Self {
            request,
            sources,
            facts: Facts::default(),
            visible_nodes: HashSet::new(),
            blinded_text: String::new(),
            files,
            renamed_tests: HashMap::new(),
        };
        match blinded.analyze_sources() {
            Some(instances) => {
                blinded.render_files();
                blinded.rename_tests(&instances);
            }
            None => (blinded.sources, blinded.files) = Default::default(),
        }
        blinded
    }

    /// Returns the blinded name of the Go or Rust test `name` in `unit`, or `None` if the blinded run excludes it.
    pub fn get_blinded_name(&self, unit: &str, name: &str) -> Option<String> {
        self.renamed_tests.get(&(unit.into(), name.into())).cloned().unwrap_or_else(|| Some(name.into()))
    }

    /// Maps the id of each required test that fails on `observations` to the assertion and its recorded values.
    pub fn find_failures(&self, observations: &str) -> BTreeMap<String, String> {
        let mut interpreter = self.create_interpreter();
        interpreter.observations = Some(Observations::parse(observations));
        // A replay takes a subset of the analysis's steps.
        if !interpreter.run() {
            return self
                .request
                .required
                .iter()
                .map(|id| (id.clone(), "the replay exceeded its step or depth limit".into()))
                .collect();
        }
        let judged = self.list_judged_instances(&interpreter.instances);
        judged.into_iter().filter_map(|(id, instance)| Some((id.into(), instance.failure.clone()?))).collect()
    }

    /// The rating of each required test that the blinded run judges, by id. `public_text` is what else the work can read.
    /// An assertion that `forger_observations` satisfy does not count.
    pub fn rate_tests(&self, public_text: &str, forger_observations: &str) -> BTreeMap<String, Rating> {
        let visibility = Visibility::new(&self.visible_nodes, &self.blinded_text, public_text);
        let mut ratings = self.rate_paths(&visibility, None);
        // A replay follows one execution path, so it misses lower-rated paths that the work could select.
        for (id, replayed) in self.rate_paths(&visibility, Some(Observations::parse(forger_observations))) {
            ratings.entry(id).and_modify(|rating| rating.level = rating.level.min(replayed.level));
        }
        ratings
    }

    fn rate_paths(&self, visibility: &Visibility, observations: Option<Observations>) -> BTreeMap<String, Rating> {
        let (mut interpreter, mut ratings) = (self.create_interpreter(), BTreeMap::<String, Rating>::new());
        (interpreter.visibility, interpreter.observations) = (Some(visibility), observations);
        interpreter.asserting_names = languages::find_asserting_names(&self.sources);
        if !interpreter.run() {
            return ratings;
        }
        for (id, instance) in self.list_judged_instances(&interpreter.instances) {
            // A pattern id requires all matching tests. Any other id is one of the matches, and the title does not
            // identify which.
            let select = if id.contains("::*") { Level::max } else { Level::min };
            ratings
                .entry(id.into())
                .and_modify(|rating| *rating = std::mem::take(rating).merge(&instance.rating, select))
                .or_insert_with(|| instance.rating.clone());
        }
        ratings
    }

    /// Renders the blinded files for a simulated forger, in which the unblinded assertions cannot fail either.
    pub fn render_forger_files(&self) -> BTreeMap<String, String> {
        let mut files = self.files.clone();
        for file in &self.sources {
            let text = Renderer { file, facts: &self.facts, visible_nodes: &mut HashSet::new(), is_forger: true }
                .render_node(&file.root);
            languages::write_file(&self.request, file, text, &mut files);
        }
        files
    }

    /// Whether a blinded run can fail.
    pub fn has_expectations(&self) -> bool {
        !self.find_failures("").is_empty()
    }

    fn create_interpreter(&self) -> Interpreter<'_> {
        let comparer = Comparer::new(self.request.language);
        Interpreter::new(&self.sources, &*self.request.read_file, comparer, self.facts.clone())
    }

    /// Runs the interpreter until the facts reach a fixed point. Returns `None` if a limit is exceeded.
    fn analyze_sources(&mut self) -> Option<Vec<Instance>> {
        let mut total_step_count = 0;
        for _ in 0..MAX_PASS_COUNT {
            let mut interpreter = self.create_interpreter();
            if total_step_count > MAX_TOTAL_STEP_COUNT || !interpreter.run() {
                break;
            }
            total_step_count += interpreter.step_count;
            let Interpreter { mut facts, assertions, contradictions, instances, .. } = interpreter;
            // Wait for a fixed point: before it, a value that the work mutates may still be classified as a constant.
            if facts.get_count() == self.facts.get_count() {
                let without_expectation = assertions.into_iter().filter(|(_, has_expectation)| !has_expectation);
                without_expectation
                    .map(|(id, _)| id)
                    .chain(contradictions)
                    .for_each(|id| facts.add_fact(id, Fact::Native));
            }
            if std::mem::replace(&mut self.facts, facts).get_count() == self.facts.get_count() {
                return Some(instances);
            }
        }
        None
    }

    fn render_files(&mut self) {
        for file in &self.sources {
            let text = Renderer { file, facts: &self.facts, visible_nodes: &mut self.visible_nodes, is_forger: false }
                .render_node(&file.root);
            self.blinded_text.push_str(&text);
            levels::append_visible_literals(&file.root, &self.visible_nodes, &mut self.blinded_text);
            languages::write_file(&self.request, file, text, &mut self.files);
        }
        for (path, id) in &self.facts.files {
            if self.facts.has_fact(*id, Fact::Escaped) {
                self.visible_nodes.insert(*id);
            } else {
                self.files.entry(path.clone()).or_default();
            }
        }
    }

    fn get_unit(&self, instance: &Instance) -> String {
        (self.request.find_unit)(&self.sources[instance.file_index].path)
    }

    fn rename_tests(&mut self, instances: &[Instance]) {
        let ignored = TestIds::new(self.request.language, self.request.ignored);
        let is_selectable =
            |instance: &&Instance| self.request.language != Language::JavaScript && !instance.titles.is_empty();
        let rename = |instance: &Instance| {
            let (unit, name) = (self.get_unit(instance), format_name(instance));
            let modules = &name[..name.rfind("::").map_or(0, |index| index + 2)];
            // An ignored subtest would continue past its failed checks and could crash other tests, so exclude its
            // test.
            let blinded_name =
                ignored.find_ids(&unit, instance).is_empty().then(|| format!("{modules}{}", &instance.context[1..]));
            ((unit, name), blinded_name)
        };
        self.renamed_tests = instances.iter().filter(is_selectable).map(rename).collect();
    }

    /// Pairs each required id with the `instances` that may match it, excluding those that may match an ignored id.
    fn list_judged_instances<'i>(&self, instances: &'i [Instance]) -> Vec<(&'a str, &'i Instance)> {
        let [required, ignored] =
            [self.request.required, self.request.ignored].map(|ids| TestIds::new(self.request.language, ids));
        let (mut judged, mut definition_counts) = (Vec::new(), HashMap::<_, usize>::new());
        let get_key = |instance: &Instance| (self.get_unit(instance), format_name(instance));
        instances
            .iter()
            .filter(|instance| instance.is_conditional)
            .for_each(|instance| *definition_counts.entry(get_key(instance)).or_default() += 1);
        for instance in instances {
            let unit = self.get_unit(instance);
            // Which of two definitions is compiled depends on the build.
            let is_ambiguous = instance.is_conditional && definition_counts[&get_key(instance)] > 1;
            if !is_ambiguous && ignored.find_ids(&unit, instance).is_empty() {
                judged.extend(required.find_ids(&unit, instance).into_iter().map(|id| (id, instance)));
            }
        }
        judged
    }
}
