"""What every page shares: template tags, paging, diff rendering and error pages."""
