cases! { library = "library.rs", }
