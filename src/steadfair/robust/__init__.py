"""The robust study: is one group easier to push into a refusal?"""
