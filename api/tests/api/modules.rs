//! In every crate, modules with the same parent have no import cycles.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A path from the crate root, as in `["noaa", "writer", "Writer"]`.
type ItemPath = Vec<String>;

/// The source text of each module of a crate.
type Sources = BTreeMap<ItemPath, String>;

/// The modules that each module imports from, among those with the same parent.
type ImportGraph = BTreeMap<ItemPath, BTreeSet<ItemPath>>;

fn get_workspace_directory() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn list_entries(directory: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path())
}

/// Reads the modules in `directory`, which is that of `parent`, without their unit tests.
fn read_sources(directory: &Path, parent: &[String]) -> Sources {
    let mut sources = Sources::new();
    for path in list_entries(directory) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let own_name = Some(name.to_owned()).filter(|name| name != "mod" && name != "lib");
        let module = Vec::from_iter(parent.iter().cloned().chain(own_name));
        if path.is_dir() {
            sources.extend(read_sources(&path, &module));
        } else if path.extension().is_some_and(|it| it == "rs") && !name.ends_with("tests") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            sources.insert(module, code.to_owned());
        }
    }
    sources
}

/// Expands the path or `use` tree at the start of `text` into `paths`, and returns the rest.
fn expand_tree<'a>(text: &'a str, mut prefix: ItemPath, paths: &mut Vec<ItemPath>) -> &'a str {
    if let Some(mut rest) = text.strip_prefix('{') {
        while !rest.trim_start().starts_with('}') {
            let after_item = expand_tree(rest.trim_start(), prefix.clone(), paths);
            rest = after_item[after_item.find([',', '}']).unwrap()..].trim_prefix(',');
        }
        return &rest.trim_start()[1..];
    }
    let (name, rest) =
        text.split_at(text.find(|c: char| c != '_' && !c.is_alphanumeric()).unwrap());
    match name {
        "crate" => prefix.clear(),
        "super" => drop(prefix.pop()),
        "self" => {}
        _ => prefix.push(name.to_owned()),
    }
    match rest.strip_prefix("::") {
        Some(rest) => expand_tree(rest, prefix, paths),
        None => {
            paths.push(prefix);
            rest
        }
    }
}

/// Returns the crate-internal paths that `module` refers to.
fn list_references(module: &ItemPath, sources: &Sources) -> Vec<ItemPath> {
    let lines = sources[module].lines().filter(|line| !line.trim().starts_with("//"));
    let mut code = Vec::from_iter(lines).join("\n");
    for (name, _) in sources.keys().filter_map(|it| it.split_last()).filter(|it| it.1 == module) {
        code = code.replace(&format!("use {name}::"), &format!("use self::{name}::"));
    }
    let mut paths = Vec::new();
    for keyword in ["crate::", "super::", "self::"] {
        for (start, _) in code.match_indices(keyword) {
            if !code[..start].ends_with(|c: char| c == ':' || c == '_' || c.is_alphanumeric()) {
                expand_tree(&code[start..], module.clone(), &mut paths);
            }
        }
    }
    paths
}

fn build_import_graph(sources: &Sources) -> ImportGraph {
    let references = sources.keys().map(|it| (it.clone(), list_references(it, sources)));
    let references = BTreeMap::from_iter(references);
    let find_module = |path: &ItemPath| {
        (0..=path.len()).rev().find(|&len| references.contains_key(&path[..len])).unwrap()
    };
    let mut graph = ImportGraph::new();
    for (module, paths) in &references {
        for mut path in paths {
            // Follow re-exports to the module that defines the item.
            let mut visited = BTreeSet::new();
            while visited.insert(path)
                && let len = find_module(path)
                && let Some(name) = path.get(len)
                && let Some(origin) = (references[&path[..len]].iter())
                    .find(|origin| origin.last() == Some(name) && origin[..] != path[..=len])
            {
                path = origin;
            }
            let target = &path[..find_module(path)];
            if let Some(depth) = module.iter().zip(target).position(|(a, b)| a != b) {
                let imports = graph.entry(module[..=depth].to_vec()).or_default();
                imports.insert(target[..=depth].to_vec());
            }
        }
    }
    graph
}

/// Returns the modules that import themselves, directly or through others.
fn list_cyclic_modules(graph: &ImportGraph) -> Vec<String> {
    let is_cyclic = |&start: &&ItemPath| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(module) = pending.pop() {
            pending
                .extend(graph.get(module).into_iter().flatten().filter(|it| reached.insert(*it)));
        }
        reached.contains(start)
    };
    graph.keys().filter(is_cyclic).map(|module| module.join("::")).collect()
}

#[test]
fn sibling_modules_have_no_import_cycles() {
    let crates =
        list_entries(get_workspace_directory()).filter(|it| it.join("src/lib.rs").exists());
    let (mut cycles, mut importer_count) = (BTreeMap::new(), 0);
    for directory in crates {
        let graph = build_import_graph(&read_sources(&directory.join("src"), &[]));
        importer_count += graph.len();
        cycles.insert(directory, list_cyclic_modules(&graph));
    }
    assert!(importer_count > 300, "only {importer_count} modules with imports were found");
    cycles.retain(|_, modules| !modules.is_empty());
    assert_eq!(cycles, BTreeMap::new());
}

#[test]
fn cycle_through_a_reexport_is_detected() {
    let sources = [
        ("", "pub use b::B;"),
        ("a", "use crate::B;"),
        ("b", "pub use self::inner::B;"),
        ("b inner", "use crate::{a::A, c};"),
        ("c", "// Not crate::d::D."),
        ("d", "use super::a::A;"),
    ];
    let to_path = |names: &str| Vec::from_iter(names.split_whitespace().map(String::from));
    let sources = Sources::from(sources.map(|(names, code)| (to_path(names), code.to_owned())));
    assert_eq!(list_cyclic_modules(&build_import_graph(&sources)), ["a", "b"]);
}

#[test]
fn layers_of_the_importers_import_only_from_lower_layers() {
    let sources = read_sources(&get_workspace_directory().join("importers/src"), &[]);
    let graph = build_import_graph(&sources);
    let list_imports = |layer: &str| {
        let imports = graph.get(&vec![layer.to_owned()]).into_iter().flatten();
        Vec::from_iter(imports.map(|module| module.join("::")))
    };
    assert_eq!(list_imports("ingest"), [""; 0]);
    assert_eq!(list_imports("noaa"), ["ingest"]);
    assert_eq!(list_imports("download"), ["ingest", "noaa"]);
    assert_eq!(list_imports("user_table"), ["ingest", "noaa"]);
}
