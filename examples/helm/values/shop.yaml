page:
  title: Shop
  text: Open all day.
