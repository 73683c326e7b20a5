//! Parses the source files of the shipped crates, without their test code.

use std::{fs, path::Path};

use syn::{Attribute, File, Item};
use tranchelock_e2e::list_workspace_packages;

use super::attributes::Options;

pub fn parse_product_files() -> Vec<File> {
    let mut files = Vec::new();
    for package in list_workspace_packages() {
        if !["tests", "xtask"].iter().any(|directory| package.get_directory().starts_with(directory)) {
            for crate_root in ["lib", "bin"].into_iter().flat_map(|kind| package.list_crate_roots(kind)) {
                parse_module(crate_root, crate_root.parent().unwrap(), &mut files);
            }
        }
    }
    files
}

/// Parses the file at `path`, and its submodules in `module_directory`.
fn parse_module(path: &Path, module_directory: &Path, files: &mut Vec<File>) {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let mut file = syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    file.items.retain(|item| !is_test_item(item));
    for item in &file.items {
        // A `#[path]` module is shared with another crate, or is code that runs in a submission's tests.
        if let Item::Mod(module) = item
            && module.content.is_none()
            && !module.attrs.iter().any(|attribute| attribute.path().is_ident("path"))
        {
            let directory = module_directory.join(module.ident.to_string());
            let sibling_path = directory.with_extension("rs");
            parse_module(
                &if sibling_path.exists() { sibling_path } else { directory.join("mod.rs") },
                &directory,
                files,
            );
        }
    }
    files.push(file);
}

fn is_test_item(item: &Item) -> bool {
    let attributes: &[Attribute] = match item {
        Item::Fn(function) => &function.attrs,
        Item::Impl(block) => &block.attrs,
        Item::Mod(module) => &module.attrs,
        _ => &[],
    };
    let conditions = Options::parse(attributes, "cfg");
    conditions.contains("test") || conditions.get_nested_options("all").contains("test")
}
