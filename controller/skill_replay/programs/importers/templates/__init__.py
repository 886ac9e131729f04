"""Code that the importers copy into graders. A change here changes the digest of every task imported afterwards."""
