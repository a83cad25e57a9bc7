"""Sort an organizer's hidden inputs by case, and lay them out as an algorithm gets them."""
