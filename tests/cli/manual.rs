//! Completions and manual pages.

use crate::Folder;

#[test]
fn completions_know_the_commands_and_the_formats() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Folder::new().run(&format!("completions {shell}"), 0).out;
        assert!(
            ["reproduce", "baseline", "champsim-cloudsuite"]
                .iter()
                .all(|word| script.contains(word)),
            "{shell}"
        );
    }
}

#[test]
fn each_command_has_a_manual_page_with_its_flags_and_examples() {
    let folder = Folder::new();
    folder.run("man --out man1", 0);
    let page = folder.read("man1/sealmem-sweep-merge.1");
    assert!(page.contains("baseline"));
    assert!(page.contains("sealmem sweep merge results"));
    assert!(folder.path("man1/sealmem.1").exists());
    assert!(!folder.path("man1/sealmem-forest-worker.1").exists());
}
