"""The update study: do a new model's mistakes fall on one group?"""
