"""A bad control: it must give a wrong answer in each check that it names."""

# fails: lowers_case, collapses_spaces, refuses_blank


def slugify(title):
    return title.replace(" ", "-")
